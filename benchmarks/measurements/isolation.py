"""A healthy channel's speed while another crawls under a backlog, beside its speed alone."""

from collections.abc import AsyncIterator
from functools import partial

from benchmarks.figures import Figure, at_least, compared
from benchmarks.notes import PEOPLE, notes
from benchmarks.plan import Plan
from benchmarks.sinks import Smtp, sink_for
from benchmarks.tidings import event_of, mail_channel, tidings

_SECONDS_A_SLOW_MAIL = 1.0
_BATCH = 1000


async def measure(plan: Plan) -> AsyncIterator[Figure]:
    mails, backlog = notes(plan.size(3000)), notes(plan.size(100_000))
    async with (
        sink_for(Smtp) as sink,
        sink_for(Smtp, delay=_SECONDS_A_SLOW_MAIL) as slow_sink,
        tidings(mail=mail_channel(sink)) as alone,
        tidings(mail=mail_channel(sink), slow=mail_channel(slow_sink)) as burdened,
    ):
        await alone.add_people(PEOPLE)
        await burdened.add_people(PEOPLE)
        for start in range(0, len(backlog), _BATCH):
            events = [event_of(note, "slow") for note in backlog[start : start + _BATCH]]
            await burdened.call("POST", "/v1/events/batch", events)
        own, other = await plan.in_turn(
            partial(burdened.relay, mails, sink), partial(alone.relay, mails, sink)
        )
        slow = (await burdened.call("GET", "/v1/stats"))["channels"]["slow"]
        if slow["breaker"] != "closed" or not slow_sink.arrivals:
            raise RuntimeError(f"the slow channel was not crawling: {slow}")
    work = f"Mail while another channel crawls, {len(backlog):,} queued"
    yield compared(work, "/s", own, "alone", other, at_least(0.9))
