"""How much of a broadcast arrives between publishing one more mail and that mail's arrival."""

from collections.abc import AsyncIterator

from benchmarks.figures import Figure, absolute, at_most
from benchmarks.notes import note
from benchmarks.plan import Plan
from benchmarks.sinks import Arrival, Smtp, sink_for
from benchmarks.tidings import EVERYONE, event_of, mail_channel, tidings


async def measure(plan: Plan) -> AsyncIterator[Figure]:
    people, ahead = plan.size(50_000), []
    async with sink_for(Smtp) as sink, tidings(mail=mail_channel(sink)) as daemon:
        await daemon.add_people(people)

        async def overtake(number: int) -> None:
            single, arrived_before = note(number, people), len(sink.arrivals)
            arrival = Arrival(single.address.encode(), single.title.encode())
            await daemon.publish(event_of(single, "mail"))
            while arrival not in sink.arrivals:
                await sink.wait_for(len(sink.arrivals) + 1)
            ahead.append(sink.arrivals[arrival] - arrived_before)

        await daemon.publish(event_of(note(0), "mail", to=EVERYONE))
        # First while the audience is still being gone through, then behind the whole backlog.
        await sink.wait_for(1)
        for run in range(plan.runs):
            await overtake(people - 1 - run)
        while daemon.count("mail", "queued") + len(sink.arrivals) < people:
            await sink.wait_for(len(sink.arrivals) + 1 + people // 1000)
        for run in range(plan.runs):
            await overtake(people - 1 - plan.runs - run)
    work = f"Share of a broadcast to {people:,} that arrives before a later mail"
    beside = f"{max(ahead):,} mails, the worst of {len(ahead)}"
    yield absolute(work, "%", 100 * max(ahead) / people, at_most(1), beside)
