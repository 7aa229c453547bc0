"""The checks that need the daemons: their inboxes, their logs, and what they use."""

import asyncio
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.programs import megabytes
from benchmarks.soak.ledger import Arrival, Ledger
from benchmarks.soak.nodes import Cluster, Node
from benchmarks.soak.scenario import PEOPLE, SLEEPERS

# Caches fill and connection pools come and go, so neither figure stands quite still.
MOST_GROWTH_MEGABYTES = 10
MOST_GROWTH_FILES = 16


class Usage(NamedTuple):
    megabytes: float
    files: float

    def __str__(self) -> str:
        return f"{self.megabytes:.1f} MB and {self.files:.0f} files"


class Growth(NamedTuple):
    before: Usage
    after: Usage

    @property
    def is_too_much(self) -> bool:
        return (
            self.after.megabytes - self.before.megabytes > MOST_GROWTH_MEGABYTES
            or self.after.files - self.before.files > MOST_GROWTH_FILES
        )


class UsageWatch:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._samples: list[Usage] = []

    async def run(self) -> None:
        while True:
            self._samples.append(Usage(megabytes(self._node.pid), self._node.open_files()))
            await asyncio.sleep(0.1)

    def growth(self) -> Growth:
        """From the second quarter to the last: the first is for warming up."""
        quarter = len(self._samples) // 4
        return Growth(
            _median(self._samples[quarter : 2 * quarter]), _median(self._samples[-quarter:])
        )


def _median(samples: Sequence[Usage]) -> Usage:
    return Usage(*map(statistics.median, zip(*samples, strict=True)))


async def read_inboxes(cluster: Cluster, ledger: Ledger) -> None:
    """Enters every row as an arrival, found by the id that its event was accepted under."""
    numbers = {event_id: number for number, event_id in ledger.accepted.items()}
    if len(numbers) < len(ledger.accepted):
        ledger.problems.append("two events were accepted under one id")
    for person in (*PEOPLE, *SLEEPERS):
        rows, cursor = 0, ""
        while cursor is not None:
            path = f"/v1/recipients/p{person}/inbox?limit=100&before={cursor}"
            page = await cluster.call("GET", path)
            for item in page["items"]:
                ledger.enter(Arrival("inbox", person, (numbers.get(item["event_id"], -1),)))
            rows, cursor = rows + len(page["items"]), page["next_cursor"]
        if page["unread"] != rows:
            ledger.problems.append(f"p{person} has {rows} rows, and a count of {page['unread']}")


def tracebacks(node: Node) -> list[str]:
    """No fault here is a surprise, so none should be logged as one."""
    before = Counter(
        node.log[index - 1][20:] for index, line in enumerate(node.log) if line.startswith("Traceb")
    )
    return [f"{node.folder.name} logged {n} tracebacks: {line}" for line, n in before.items()]
