"""Checks the daemons' inboxes, answers, attachments, logs, memory and open files."""

import asyncio
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.programs import megabytes
from benchmarks.soak.cluster import Cluster
from benchmarks.soak.database import Database
from benchmarks.soak.nodes import Node
from benchmarks.soak.scenario import EVERYONE
from benchmarks.soak.tracker import Arrival, Tracker, hash_of

# Caches fill and connection pools come and go, so neither figure stands quite still.
MOST_GROWTH_MEGABYTES = 10
MOST_GROWTH_FILES = 16


class Usage(NamedTuple):
    megabytes: float
    files: float

    def __str__(self) -> str:
        return f"{self.megabytes:.1f} MB and {self.files:.0f} files"


def usage_of(node: Node) -> Usage:
    return Usage(megabytes(node.pid), node.open_files())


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
            self._samples.append(usage_of(self._node))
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
    """Record every inbox row as an arrival, check the unread counts, and mark all as read."""
    numbers = {event_id: number for number, event_id in tracker.accepted.items()}
    if len(numbers) < len(tracker.accepted):
        tracker.problems.append("two events were accepted under one id")
    answered = Counter(tracker.events[number].person for number in tracker.answers)
    for person in EVERYONE:
        rows, cursor = 0, ""
        while cursor is not None:
            path = f"/v1/recipients/p{person}/inbox?limit=100&before={cursor}"
            page = await cluster.call("GET", path)
            for item in page["items"]:
                tracker.record(Arrival("inbox", person, (numbers.get(item["event_id"], -1),)))
            rows, cursor = rows + len(page["items"]), page["next_cursor"]
        if page["unread"] != rows - answered[person]:
            tracker.problems.append(f"p{person} has {rows} rows, and a count of {page['unread']}")
        # Unread rows are never pruned.
        await cluster.call("POST", f"/v1/recipients/p{person}/inbox/read-all")


async def check_answers(cluster: Cluster, tracker: Tracker) -> None:
    """Check that each question still has the answer that was acknowledged."""
    for number, answer in tracker.answers.items():
        path = f"/v1/events/{tracker.accepted[number]}/answer"
        found = await cluster.call("GET", path)
        if (found["answer"], found["by"]) != (answer, f"p{tracker.events[number].person}"):
            tracker.problems.append(f"{path} was acknowledged as {answer}, and is now {found}")
    tracker.coverage["answers"] += len(tracker.answers)


def file_problems(database: Database, tracker: Tracker) -> list[str]:
    """Check that the stored files are those of the tracker's events, each once and whole."""
    wanted = Counter({hash_of(each) for event in tracker.events.values() for each in event.files()})
    contents, rows = database.file_contents(), database.rows("SELECT id, sha256 FROM files")
    stored = Counter(contents.values())
    found = {
        "are missing": wanted - stored,
        "are left over": stored - wanted,
        "do not match their rows": contents.items() ^ set(rows),
    }
    return [f"{len(f)} files {what}, such as {min(f)}" for what, f in found.items() if f]


def uploads_left(node: Node) -> list[str]:
    return [f"an upload is left over: {path}" for path in node.folder.glob("state/uploads/*")]


def tracebacks(node: Node) -> list[str]:
    """Return a problem for each kind of logged traceback. No injected fault may cause one."""
    before = Counter(
        node.log[index - 1][20:] for index, line in enumerate(node.log) if line.startswith("Traceb")
    )
    return [f"{node.folder.name} logged {n} tracebacks: {line}" for line, n in before.items()]
