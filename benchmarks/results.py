"""Compares a measurement with its target, and formats it as a line or a table row."""

import os
import platform
import re
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.plan import Sample, Skipped


class Target(NamedTuple):
    bound: float
    is_upper: bool

    def is_met_by(self, value: float) -> bool:
        return value <= self.bound if self.is_upper else value >= self.bound

    def __str__(self) -> str:
        return f"{'≤' if self.is_upper else '≥'} {self.bound:,g}"


def at_least(bound: float) -> Target:
    return Target(bound, is_upper=False)


def at_most(bound: float) -> Target:
    return Target(bound, is_upper=True)


class Result(NamedTuple):
    workload: str
    measured: str
    baseline: str
    ratio: str
    target: str
    is_met: bool | None
    """Whether the target is met; `None` if the baseline was skipped."""

    @property
    def verdict(self) -> str:
        return {True: "met", False: "missed", None: "skipped"}[self.is_met]

    def __str__(self) -> str:
        found = "; ".join(filter(None, (self.measured, self.baseline, self.ratio)))
        return f"{self.verdict:7} {self.workload}: {found} (target {self.target})"


def compared(
    workload: str,
    unit: str,
    ours: Sample | Skipped,
    name: str,
    other: Sample | Skipped,
    target: Target,
) -> Result:
    """Return a result whose target applies to the ratio of `ours` to `other`."""
    if isinstance(ours, Skipped):
        raise ours
    if isinstance(other, Skipped):
        return Result(workload, _formatted(ours, unit), f"{name}: {other}", "", f"{target} ×", None)
    ratio, baseline = ours.value / other.value, f"{name}: {_formatted(other, unit)}"
    is_met = target.is_met_by(ratio)
    return Result(
        workload, _formatted(ours, unit), baseline, f"{ratio:.2f} ×", f"{target} ×", is_met
    )


def absolute(workload: str, unit: str, value: float, target: Target, baseline: str = "") -> Result:
    formatted = _formatted(Sample(value), unit)
    return Result(workload, formatted, baseline, "", f"{target}{unit}", target.is_met_by(value))


def _formatted(sample: Sample, unit: str) -> str:
    number = f"{sample.value:,.0f}" if abs(sample.value) >= 100 else f"{sample.value:.3g}"
    return number + unit + (f" ({sample.cpu * 1e6:,.0f} µs CPU each)" if sample.cpu else "")


def as_markdown(results: Iterable[Result]) -> str:
    head = [("Workload", "Tidings", "Baseline", "Ratio", "Target", "Result"), ("---",) * 6]
    rows = [(*result[:5], result.verdict) for result in results]
    return "\n".join(f"| {' | '.join(row)} |" for row in [*head, *rows])


def machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"load {os.getloadavg()[0]:.1f}"
    )
