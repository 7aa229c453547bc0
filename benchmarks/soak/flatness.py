"""Judges whether disk, tables and memory stay flat from part to part."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.soak.audit import MOST_GROWTH_FILES, MOST_GROWTH_MEGABYTES
from benchmarks.soak.database import DATABASE, FILES, IN_USE, WAL
from benchmarks.soak.tally import Tally

FIRST_PARTS = 3
"""These set the level that the later ones are held to."""
# Figures that only vary rise so often in a row once in 3.6 million times.
_MOST_RISES = 9
_MEGABYTE = 2**20


class _Margin(NamedTuple):
    factor: float
    extra: float


# PostgreSQL's size is not judged: it follows the schedule of autovacuum.
_SIZE_MARGINS = {
    # If pruning lags, the file holds two parts at once, and it never shrinks.
    DATABASE: _Margin(2, _MEGABYTE),
    IN_USE: _Margin(1.25, _MEGABYTE),
    WAL: _Margin(1, 64 * _MEGABYTE),
    FILES: _Margin(2, 4 * _MEGABYTE),
}
_ROWS_MARGIN = _Margin(1.25, 200)


def growth_problems(parts: Sequence[Tally]) -> list[str]:
    """Return what is too large in the last of these parts."""
    figures = [{name: value for name, value, _ in _figures(part)} for part in parts]
    # A larger part leaves more behind.
    first_size = max(part.accepted for part in parts[:FIRST_PARTS])
    scale = max(part.accepted for part in parts) / max(first_size, 1)
    problems = []
    for name, value, margin in _figures(parts[-1]):
        values = [each[name] for each in figures if name in each]
        level = max(values[:FIRST_PARTS])
        if value > level * scale * margin.factor + margin.extra:
            problems.append(f"{name}: {value:,.0f}, after at most {level:,.0f} in the first parts")
        elif name.startswith("rows") and _keeps_rising(values):
            problems.append(f"{name}: more in each of {_MOST_RISES} parts, now {value:,.0f}")
    return problems


def _keeps_rising(values: Sequence[float]) -> bool:
    steps = list(itertools.pairwise(values))[-_MOST_RISES:]
    return len(steps) == _MOST_RISES and all(before < after for before, after in steps)


def _figures(part: Tally) -> Iterator[tuple[str, float, _Margin]]:
    for name in part.sizes.keys() & _SIZE_MARGINS.keys():
        yield f"bytes of {name}", part.sizes[name], _SIZE_MARGINS[name]
    for table, count in part.rows.items():
        yield f"rows in {table}", count, _ROWS_MARGIN
    # A steady part's nodes are not forked, which changes what counts as resident.
    if part.usage and not part.is_steady:
        megabytes, files = map(max, zip(*part.usage, strict=True))
        yield "resident megabytes", megabytes, _Margin(1.1, MOST_GROWTH_MEGABYTES)
        yield "open files", files, _Margin(1.5, MOST_GROWTH_FILES)
