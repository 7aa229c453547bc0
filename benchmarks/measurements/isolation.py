"""Measures a channel's throughput with and without a backlog on another, slow channel."""

from collections.abc import AsyncIterator
from functools import partial

from benchmarks.messages import PEOPLE, messages
from benchmarks.plan import Plan
from benchmarks.results import Result, at_least, compared
from benchmarks.sinks import Smtp, sink_for
from benchmarks.tidings import event_of, mail_channel, tidings

_SECONDS_A_SLOW_MAIL = 1.0
_BATCH = 1000


async def measure(plan: Plan) -> AsyncIterator[Result]:
    mails, backlog = messages(plan.size(3000)), messages(plan.size(100_000))
    async with (
        sink_for(Smtp) as sink,
        sink_for(Smtp, delay=_SECONDS_A_SLOW_MAIL) as slow_sink,
        tidings(mail=mail_channel(sink)) as alone,
        tidings(mail=mail_channel(sink), slow=mail_channel(slow_sink)) as with_backlog,
    ):
        await alone.add_people(PEOPLE)
        await with_backlog.add_people(PEOPLE)
        for start in range(0, len(backlog), _BATCH):
            events = [event_of(message, "slow") for message in backlog[start : start + _BATCH]]
            await with_backlog.call("POST", "/v1/events/batch", events)
        own, other = await plan.run_interleaved(
            partial(with_backlog.relay, mails, sink), partial(alone.relay, mails, sink)
        )
        slow = (await with_backlog.call("GET", "/v1/stats"))["channels"]["slow"]
        if slow["breaker"] != "closed" or not slow_sink.arrivals:
            raise RuntimeError(f"the slow channel was not sending: {slow}")
    workload = f"Mail while another channel is slow, {len(backlog):,} queued"
    yield compared(workload, "/s", own, "alone", other, at_least(0.9))
