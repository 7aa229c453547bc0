"""Measures head-of-line blocking: how much of a broadcast arrives before a later mail."""

from collections.abc import AsyncIterator

from benchmarks.messages import message
from benchmarks.plan import Plan
from benchmarks.results import Result, absolute, at_most
from benchmarks.sinks import Arrival, Smtp, sink_for
from benchmarks.tidings import EVERYONE, event_of, mail_channel, tidings


async def measure(plan: Plan) -> AsyncIterator[Result]:
    people, ahead = plan.size(50_000), []
    async with sink_for(Smtp) as sink, tidings(mail=mail_channel(sink)) as daemon:
        await daemon.add_people(people)

        async def overtake(number: int) -> None:
            single, arrived_before = message(number, people), len(sink.arrivals)
            arrival = Arrival(single.address.encode(), single.title.encode())
            await daemon.publish(event_of(single, "mail"))
            while arrival not in sink.arrivals:
                await sink.wait_for(len(sink.arrivals) + 1)
            ahead.append(sink.arrivals[arrival] - arrived_before)

        await daemon.publish(event_of(message(0), "mail", to=EVERYONE))
        # First while the audience is still being expanded, then behind the whole backlog.
        await sink.wait_for(1)
        for run in range(plan.runs):
            await overtake(people - 1 - run)
        while daemon.count("mail", "queued") + len(sink.arrivals) < people:
            await sink.wait_for(len(sink.arrivals) + 1 + people // 1000)
        for run in range(plan.runs):
            await overtake(people - 1 - plan.runs - run)
    workload = f"Share of a broadcast to {people:,} that arrives before a later mail"
    baseline = f"{max(ahead):,} mails, the worst of {len(ahead)}"
    yield absolute(workload, "%", 100 * max(ahead) / people, at_most(1), baseline)
