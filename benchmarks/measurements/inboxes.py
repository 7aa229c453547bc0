"""Times one event to many inboxes, against SQLite alone storing the same rows."""

import os
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import closing

from benchmarks.messages import message, person
from benchmarks.plan import Plan, Sample
from benchmarks.programs import Stopwatch, temporary_folder
from benchmarks.results import Result, at_most, compared
from benchmarks.tidings import EVERYONE, event_of, tidings
from daemon.store.schema import migrate, migration_scripts

_ROWS = (
    """INSERT INTO deliveries (id, tenant, event_id, channel, recipient, address, status, reason,
                               detail, step, is_digest, via, may_have_arrived, finished_at,
                               fallback_due)
       VALUES (?1, 'default', 1, 'inbox', ?2, ?2, 'sent', 'stored',
               '', 0, 0, '["everyone"]', 0, ?3, 0)""",
    """INSERT INTO inbox (id, tenant, recipient, event_id, created_at, actionable, open, hidden)
       VALUES (?1, 'default', ?2, 1, ?3, 0, 0, 0)""",
)


async def measure(plan: Plan) -> AsyncIterator[Result]:
    people = plan.size(10_000)

    async def ours() -> Sample:
        async with tidings() as daemon:
            await daemon.add_people(people)
            watch = Stopwatch(daemon.pid)
            await daemon.publish(event_of(message(0), "inbox", to=EVERYONE))
            await daemon.wait_for("inbox", "sent", people)
            return watch.milliseconds(people)

    async def bare() -> Sample:
        """Time inserting each person's inbox row and delivery, in one synced commit."""
        rows = [(number, person(number), time.time()) for number in range(people)]
        with temporary_folder() as folder, closing(sqlite3.connect(folder / "bare.db")) as database:
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            migrate(database, migration_scripts())
            watch = Stopwatch(os.getpid())
            with database:
                for statement in _ROWS:
                    database.executemany(statement, rows)
            return watch.milliseconds(people)

    own, other = await plan.run_interleaved(ours, bare)
    workload = f"One event to {people:,} inboxes"
    yield compared(workload, " ms", own, "bare inserts", other, at_most(3))
