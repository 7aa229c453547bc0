"""A result held against its target, as a line or as a row of a table."""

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


class Figure(NamedTuple):
    work: str
    ours: str
    beside: str
    ratio: str
    target: str
    is_met: bool | None
    """`None` if what it is compared with was skipped."""

    @property
    def verdict(self) -> str:
        return {True: "met", False: "missed", None: "skipped"}[self.is_met]

    def __str__(self) -> str:
        found = "; ".join(filter(None, (self.ours, self.beside, self.ratio)))
        return f"{self.verdict:7} {self.work}: {found} (target {self.target})"


def compared(
    work: str, unit: str, ours: Sample | Skipped, name: str, other: Sample | Skipped, target: Target
) -> Figure:
    """The target is for the ratio of the two."""
    if isinstance(ours, Skipped):
        raise ours
    if isinstance(other, Skipped):
        return Figure(work, _shown(ours, unit), f"{name}: {other}", "", f"{target} ×", None)
    ratio, beside = ours.value / other.value, f"{name}: {_shown(other, unit)}"
    is_met = target.is_met_by(ratio)
    return Figure(work, _shown(ours, unit), beside, f"{ratio:.2f} ×", f"{target} ×", is_met)


def absolute(work: str, unit: str, value: float, target: Target, beside: str = "") -> Figure:
    shown = _shown(Sample(value), unit)
    return Figure(work, shown, beside, "", f"{target}{unit}", target.is_met_by(value))


def _shown(sample: Sample, unit: str) -> str:
    number = f"{sample.value:,.0f}" if abs(sample.value) >= 100 else f"{sample.value:.3g}"
    return number + unit + (f" ({sample.cpu * 1e6:,.0f} µs CPU each)" if sample.cpu else "")


def as_markdown(figures: Iterable[Figure]) -> str:
    head = [("Work", "Tidings", "Beside", "Ratio", "Target", "Result"), ("---",) * 6]
    rows = [(*figure[:5], figure.verdict) for figure in figures]
    return "\n".join(f"| {' | '.join(row)} |" for row in [*head, *rows])


def machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"load {os.getloadavg()[0]:.1f}"
    )
