"""Checks the daemons' inboxes, logs, memory and open files."""

import asyncio
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.programs import megabytes
from benchmarks.soak.nodes import Cluster, Node
from benchmarks.soak.scenario import PEOPLE, QUIET_HOURS_PEOPLE
from benchmarks.soak.tracker import Arrival, Tracker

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


class UsageMonitor:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._samples: list[Usage] = []

    async def run(self) -> None:
        while True:
            self._samples.append(Usage(megabytes(self._node.pid), self._node.open_files()))
            await asyncio.sleep(0.1)

    def growth(self) -> Growth:
        """Return the medians of the second and last quarters. The first is warm-up."""
        quarter = len(self._samples) // 4
        return Growth(
            _median(self._samples[quarter : 2 * quarter]), _median(self._samples[-quarter:])
        )


def _median(samples: Sequence[Usage]) -> Usage:
    return Usage(*map(statistics.median, zip(*samples, strict=True)))


async def read_inboxes(cluster: Cluster, tracker: Tracker) -> None:
    """Record every inbox row as an arrival, and check the unread counts."""
    numbers = {event_id: number for number, event_id in tracker.accepted.items()}
    if len(numbers) < len(tracker.accepted):
        tracker.problems.append("two events were accepted under one id")
    for person in (*PEOPLE, *QUIET_HOURS_PEOPLE):
        rows, cursor = 0, ""
        while cursor is not None:
            path = f"/v1/recipients/p{person}/inbox?limit=100&before={cursor}"
            page = await cluster.call("GET", path)
            for item in page["items"]:
                tracker.record(Arrival("inbox", person, (numbers.get(item["event_id"], -1),)))
            rows, cursor = rows + len(page["items"]), page["next_cursor"]
        if page["unread"] != rows:
            tracker.problems.append(f"p{person} has {rows} rows, and a count of {page['unread']}")


def tracebacks(node: Node) -> list[str]:
    """Return a problem for each kind of logged traceback. No injected fault may cause one."""
    before = Counter(
        node.log[index - 1][20:] for index, line in enumerate(node.log) if line.startswith("Traceb")
    )
    return [f"{node.folder.name} logged {n} tracebacks: {line}" for line, n in before.items()]
