"""Measures mail throughput, from the first request until the last mail is recorded."""

from collections.abc import AsyncIterator
from functools import partial

from benchmarks.messages import PEOPLE, messages
from benchmarks.peers import alertmanager, postfix
from benchmarks.plan import Plan, Sample
from benchmarks.results import Result, at_least, compared
from benchmarks.sinks import Smtp, sink_for
from benchmarks.tidings import mail_channel, tidings


async def measure(plan: Plan) -> AsyncIterator[Result]:
    mails = messages(plan.size(3000))

    async def ours() -> Sample:
        async with sink_for(Smtp) as sink, tidings(mail=mail_channel(sink)) as daemon:
            await daemon.add_people(PEOPLE)
            return await daemon.relay(mails, sink)

    own, durable, in_memory = await plan.run_interleaved(
        ours, partial(postfix.relay, mails), partial(alertmanager.relay, mails)
    )
    workload = f"HTTP in to SMTP out, {len(mails):,} mails"
    yield compared(workload, "/s", own, "Postfix", durable, at_least(1.5))
    yield compared(workload, "/s", own, "Alertmanager", in_memory, at_least(1))
