"""Runs the parts of a soak that its folder does not have yet."""

import asyncio
import resource
import secrets
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.soak.database import database_for
from benchmarks.soak.flatness import growth_problems
from benchmarks.soak.folder import RunFolder
from benchmarks.soak.part import run_part
from benchmarks.soak.plan import Plan
from benchmarks.soak.providers import Providers
from benchmarks.soak.report import part_line
from benchmarks.soak.tally import Tally


async def soak(plan: Plan, path: Path, log: Callable[[str], None] = print) -> list[Tally]:
    """Return all the folder's parts. The run has passed if none of them has problems."""
    # The daemon keeps a few rows for each token and each push service, so all parts share theirs.
    folder, providers, token = RunFolder(path), Providers(), secrets.token_urlsafe()
    async with AsyncExitStack() as stack:
        stack.enter_context(folder.claimed(plan.nodes))
        database = stack.enter_context(database_for(plan.nodes, folder.node(0) / "state"))
        await stack.enter_async_context(providers.running())
        folder.restore(database)
        if parts := folder.parts():
            log(f"going on after part {len(parts)}")
        while part := plan.next_part(parts):
            began, harness, daemon = time.monotonic(), time.process_time(), _children_cpu_seconds()
            async with asyncio.timeout(plan.minutes * 60):
                tally = await run_part(plan, part, folder, database, providers, token)
            tally.seconds = time.monotonic() - began
            tally.harness_cpu_seconds = time.process_time() - harness
            tally.daemon_cpu_seconds = _children_cpu_seconds() - daemon
            parts.append(tally)
            tally.problems += growth_problems(parts)
            folder.finish(tally, database)
            log(part_line(tally))
    return parts


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
