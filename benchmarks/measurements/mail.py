"""Measures mail throughput, from the first request until the last mail is recorded."""

from collections.abc import AsyncIterator
from functools import partial
from statistics import median

from benchmarks.messages import PEOPLE, messages
from benchmarks.peers import alertmanager, postfix
from benchmarks.plan import Plan, Sample, Skipped
from benchmarks.results import Result, at_least, compared
from benchmarks.sinks import Smtp, sink_for
from benchmarks.tidings import mail_channel, tidings

_MOST_CONCURRENCY = 1000


async def measure(plan: Plan) -> AsyncIterator[Result]:
    mails = messages(plan.size(3000))

    concurrencies: list[int] = []

    async def ours(**settings: object) -> Sample:
        async with (
            sink_for(Smtp) as sink,
            tidings(mail=mail_channel(sink, **settings)) as daemon,
        ):
            await daemon.add_people(PEOPLE)
            return await daemon.relay(mails, sink)

    async def ours_as_concurrent() -> Sample:
        if not concurrencies:
            raise Skipped("Alertmanager has not run")
        return await ours(concurrency=min(concurrencies[-1], _MOST_CONCURRENCY))

    own, durable, in_memory, as_concurrent = await plan.run_interleaved(
        ours,
        partial(postfix.relay, mails),
        partial(alertmanager.relay, mails, concurrencies),
        ours_as_concurrent,
    )
    workload = f"HTTP in to SMTP out, {len(mails):,} mails"
    yield compared(workload, "/s", own, "Postfix", durable, at_least(1.5))
    if concurrencies:
        own, workload = (
            as_concurrent,
            f"The same, {median(concurrencies):.0f} at once",
        )
    yield compared(workload, "/s", own, "Alertmanager", in_memory, at_least(1))
