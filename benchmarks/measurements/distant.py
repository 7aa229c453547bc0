"""Measures mail to a server that is 20 ms away, with default settings, against release 0.1."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from benchmarks.messages import PEOPLE, messages
from benchmarks.plan import Plan, Sample
from benchmarks.release import COMMIT, release
from benchmarks.results import Result, at_least, compared
from benchmarks.sinks import DistantSmtp, DistantSmtpWithoutPipelining, Smtp, sink_for
from benchmarks.tidings import mail_channel, tidings

_SERVERS = {"": DistantSmtp, ", without `PIPELINING`": DistantSmtpWithoutPipelining}


async def measure(plan: Plan) -> AsyncIterator[Result]:
    mails = messages(plan.size(800))

    async def relay(server: type[Smtp], source: Path | None) -> Sample:
        async with (
            sink_for(server) as sink,
            tidings(source=source, mail=mail_channel(sink)) as daemon,
        ):
            await daemon.add_people(PEOPLE)
            return await daemon.relay(mails, sink)

    with release() as released:
        for which, server in _SERVERS.items():
            own, earlier = await plan.run_interleaved(
                partial(relay, server, None), partial(relay, server, released)
            )
            workload = f"Mail to a server 20 ms away{which}"
            yield compared(workload, "/s", own, COMMIT, earlier, at_least(1.8))
