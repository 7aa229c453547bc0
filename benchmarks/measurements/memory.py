"""Measures idle memory with no, one and three channels, idle CPU, and memory under a backlog."""

from collections.abc import AsyncIterator

import anyio

from benchmarks.measurements.push import subscription
from benchmarks.messages import message, person
from benchmarks.plan import Plan
from benchmarks.programs import cpu_seconds, megabytes
from benchmarks.results import Result, absolute, at_most
from benchmarks.sinks import Http, Smtp, sink_for
from benchmarks.tidings import EVERYONE, Tidings, event_of, mail_channel, push_channel, tidings
from daemon.testing.telegram import TelegramStandIn

_BROADCASTS = 20


async def measure(plan: Plan) -> AsyncIterator[Result]:
    people, idle_seconds = plan.size(50_000), 10 * plan.scale
    async with tidings() as daemon:
        await _settle(daemon, idle_seconds)
        yield absolute("Memory, idle with no channel", " MB", megabytes(daemon.pid), at_most(85))
    async with sink_for(Smtp) as mails, tidings(mail=mail_channel(mails)) as daemon:
        await _settle(daemon, idle_seconds, "mail")
        yield absolute("Memory, idle with mail only", " MB", megabytes(daemon.pid), at_most(85))
    async with (
        sink_for(Smtp) as mails,
        sink_for(Http) as pushes,
        TelegramStandIn() as telegram,
        tidings(
            mail=mail_channel(mails), push=push_channel(pushes), tg=telegram.settings
        ) as daemon,
    ):
        await _settle(daemon, idle_seconds, "mail", "push", "tg", push_port=pushes.port)
        cpu_before = cpu_seconds(daemon.pid)
        await anyio.sleep(idle_seconds)
        share, idle = (cpu_seconds(daemon.pid) - cpu_before) / idle_seconds, megabytes(daemon.pid)
        yield absolute("Memory, idle with three channels", " MB", idle, at_most(110))
        yield absolute("Processor, idle with three channels", "%", 100 * share, at_most(0.5))

        await daemon.add_people(people)
        await daemon.call("POST", "/v1/channels/mail/pause")
        for number in range(_BROADCASTS):
            await daemon.publish(event_of(message(number), "mail", to=EVERYONE))
        await daemon.wait_for("mail", "queued", people * _BROADCASTS)
        await daemon.call("POST", "/v1/channels/mail/resume")
        await mails.wait_for(plan.size(2000))
        workload = f"More memory while sending, {people * _BROADCASTS:,} queued"
        yield absolute(workload, " MB", megabytes(daemon.pid) - idle, at_most(25))


async def _settle(daemon: Tidings, seconds: float, *channels: str, push_port: int = 0) -> None:
    """Send once on each channel, so that all it needs has been loaded, and then wait."""
    path = f"/v1/recipients/{person(0)}"
    addresses = {"email": message(0).address} if "mail" in channels else {}
    if "tg" in channels:
        addresses["tg"] = "1001"
    await daemon.call("PUT", path, {"addresses": addresses})
    if push_port:
        await daemon.call("POST", f"{path}/push-subscriptions", subscription(push_port))
    await daemon.publish(event_of(message(0), *channels, "inbox"))
    for channel in channels:
        await daemon.wait_for(channel, "sent", 1)
    await daemon.call("GET", "/v1/status")
    await anyio.sleep(seconds)
