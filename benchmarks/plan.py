"""How much work a run does, and how contenders take turns at it."""

from collections.abc import Awaitable, Callable
from statistics import median
from typing import NamedTuple


class Skipped(Exception):
    """This machine lacks something. The message says what."""


class Sample(NamedTuple):
    value: float
    cpu: float = 0.0
    """The server's processor seconds for each message, which other load hardly moves."""


Contender = Callable[[], Awaitable[Sample]]


class Plan(NamedTuple):
    runs: int
    scale: float = 1

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    async def in_turn(self, *contenders: Contender) -> list[Sample | Skipped]:
        """Each one's medians. They alternate, so that a busy spell falls on all alike."""
        samples: dict[Contender, list[Sample]] = {contender: [] for contender in contenders}
        skipped: dict[Contender, Skipped] = {}
        for _ in range(self.runs):
            for contender in contenders:
                try:
                    samples[contender].append(await contender())
                except Skipped as reason:
                    skipped[contender] = reason
        return [
            skipped.get(contender) or Sample(*map(median, zip(*taken, strict=True)))
            for contender, taken in samples.items()
        ]
