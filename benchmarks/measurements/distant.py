"""Measures mail to a server that is 20 ms away, with default settings, against release 0.1."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from benchmarks.messages import PEOPLE, messages
from benchmarks.plan import Plan, Sample
from benchmarks.programs import Stopwatch
from benchmarks.release import COMMIT, release
from benchmarks.results import Result, at_least, compared
from benchmarks.sinks import DistantSmtp, DistantSmtpWithoutPipelining, Smtp, sink_for
from benchmarks.tidings import event_of, mail_channel, request, tidings

_SERVERS = {"": DistantSmtp, ", without `PIPELINING`": DistantSmtpWithoutPipelining}


async def measure(plan: Plan) -> AsyncIterator[Result]:
    events = (event_of(message, "mail") for message in messages(plan.size(600)))
    requests = [request("POST", "/v1/events", event) for event in events]

    async def relay(server: type[Smtp], source: Path | None) -> Sample:
        async with (
            sink_for(server) as sink,
            tidings(source=source, mail=mail_channel(sink)) as daemon,
        ):
            await daemon.add_people(PEOPLE)
            # Only until the last has arrived, since the release counts outcomes in another way.
            watch = Stopwatch(daemon.pid)
            await daemon.call_all(requests)
            await sink.wait_for(len(requests))
            return watch.rate(len(requests))

    with release() as released:
        for which, server in _SERVERS.items():
            own, earlier = await plan.run_interleaved(
                partial(relay, server, None), partial(relay, server, released)
            )
            workload = f"Mail to a server 20 ms away{which}"
            yield compared(workload, "/s", own, COMMIT, earlier, at_least(1.8))
