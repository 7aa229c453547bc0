"""The size and number of runs, and the interleaving of the candidates that are compared."""

from collections.abc import Awaitable, Callable
from statistics import median
from typing import NamedTuple


class Skipped(Exception):
    """Raised when a program or privilege is missing. The message says which."""


class Sample(NamedTuple):
    value: float
    cpu: float = 0.0
    """The server's processor seconds for each message, which other load hardly moves."""


Candidate = Callable[[], Awaitable[Sample]]


class Plan(NamedTuple):
    runs: int
    scale: float = 1
    only: str = ""
    """A part of the names of the `stalls` cases to run."""

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    async def run_interleaved(self, *candidates: Candidate) -> list[Sample | Skipped]:
        """Return each candidate's medians. They alternate, so other load affects all alike."""
        samples: dict[Candidate, list[Sample]] = {candidate: [] for candidate in candidates}
        skipped: dict[Candidate, Skipped] = {}
        for _ in range(self.runs):
            for candidate in candidates:
                try:
                    samples[candidate].append(await candidate())
                except Skipped as reason:
                    skipped[candidate] = reason
        return [
            skipped.get(candidate) or Sample(*map(median, zip(*taken, strict=True)))
            for candidate, taken in samples.items()
        ]
