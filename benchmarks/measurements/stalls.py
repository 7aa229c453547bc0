"""Measures what each worst input costs another client, at its limit and at a tenth of that."""

import asyncio
import os
from collections.abc import AsyncIterator
from statistics import median

from benchmarks.plan import Plan
from benchmarks.programs import forget_peak, peak_megabytes
from benchmarks.results import Result
from benchmarks.stalls.alerts import ALERTS
from benchmarks.stalls.bystander import bystander
from benchmarks.stalls.files import FILES
from benchmarks.stalls.inputs import INPUTS, Load
from benchmarks.stalls.work import WORK, SiteMaker, usual_site
from benchmarks.tidings import TOKEN

MOST_MILLISECONDS = 250
MOST_MEGABYTES = 300
CASES = {name: (usual_site, load) for name, load in INPUTS.items()} | WORK | ALERTS | FILES


async def measure(plan: Plan) -> AsyncIterator[Result]:
    for name, (site, load) in CASES.items():
        if plan.only.lower() not in name.lower():
            continue
        milliseconds, megabytes = await _medians(plan, site, load, plan.scale)
        at_a_tenth = await _medians(plan, site, load, plan.scale / 10)
        yield Result(
            name,
            _in_words(milliseconds, megabytes),
            f"at a tenth: {_in_words(*at_a_tenth)}",
            "",
            f"≤ {_in_words(MOST_MILLISECONDS, MOST_MEGABYTES)}",
            milliseconds <= MOST_MILLISECONDS and megabytes <= MOST_MEGABYTES,
        )


async def _medians(plan: Plan, site: SiteMaker, load: Load, share: float) -> tuple[float, float]:
    runs = [await _run(site, load, share) for _ in range(plan.runs)]
    return median(latency for latency, _ in runs), median(peak for _, peak in runs)


async def _run(make_site: SiteMaker, load: Load, share: float) -> tuple[float, float]:
    """Return the bystander's worst wait in milliseconds, and the daemon's peak in megabytes."""
    async with make_site(share) as site:
        # Or a commit's sync would also wait for what setting the site up has written.
        await asyncio.to_thread(os.sync)
        forget_peak(site.daemon.pid)
        async with bystander(site.daemon.port, TOKEN) as latencies:
            await load(site, share)
        return 1000 * max(latencies), peak_megabytes(site.daemon.pid)


def _in_words(milliseconds: float, megabytes: float) -> str:
    return f"{milliseconds:,.0f} ms, {megabytes:,.0f} MB"
