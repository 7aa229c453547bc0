"""Inspects the database directly, without going through the daemon."""

import asyncio
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.soak.scenario import Json
from tests.support.postgres import Postgres

LEASE_SECONDS = 3

_INVARIANT_VIOLATIONS = {
    "work left over": """
        SELECT 'queue' FROM queue UNION SELECT 'queued_events' FROM queued_events
        UNION SELECT 'holds' FROM holds UNION SELECT 'expansions' FROM expansions
        UNION SELECT 'queued_event_counts' FROM queued_event_counts WHERE total != 0""",
    "deliveries that ended badly, or not at all": """
        SELECT channel, status, reason, count(*) FROM deliveries
        WHERE status NOT IN ('sent', 'merged', 'cancelled') GROUP BY channel, status, reason""",
    "wrong delivery_counts": """
        SELECT channel, status FROM delivery_counts AS t WHERE total !=
        (SELECT count(*) FROM deliveries WHERE channel = t.channel AND status = t.status)""",
    "deliveries without an event": """
        SELECT id FROM deliveries AS d
        WHERE NOT EXISTS (SELECT 1 FROM events WHERE id = d.event_id)""",
}


class Database(ABC):
    def __init__(self, settings: Json) -> None:
        self.settings = settings
        """The keys of `[server]` that make a node use it."""
        self.restart_lock = asyncio.Lock()
        """Keeps the database from restarting while a node starts, which would then fail."""

    @abstractmethod
    def rows(self, query: str) -> list[Any]: ...

    @abstractmethod
    def corruption(self) -> list[Any]:
        """Return what the database's integrity check finds."""

    def work_left(self) -> int:
        """Count the pending work. One query, so that work moving between tables is seen."""
        [(count,)] = self.rows(
            """SELECT (SELECT count(*) FROM queue) + (SELECT count(*) FROM holds)
               + (SELECT count(*) FROM expansions)
               + (SELECT count(*) FROM escalations WHERE state = 'waiting')"""
        )
        return int(count)

    def problems(self) -> list[str]:
        found = {name: self.rows(query) for name, query in _INVARIANT_VIOLATIONS.items()}
        found["corruption"] = self.corruption()
        return [f"the database has {name}: {rows[:10]}" for name, rows in found.items() if rows]


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        super().__init__({})
        self._path = path

    def rows(self, query: str) -> list[Any]:
        with closing(sqlite3.connect(self._path)) as connection:
            return connection.execute(query).fetchall()

    def corruption(self) -> list[Any]:
        return [row for row in self.rows("PRAGMA integrity_check") if row != ("ok",)]


class SharedDatabase(Database):
    def __init__(self, server: Postgres) -> None:
        super().__init__({"database": server.new_url(), "lease": f"{LEASE_SECONDS}s"})
        self._server = server

    async def restart(self) -> None:
        async with self.restart_lock:
            await asyncio.to_thread(self._server.restart)

    def rows(self, query: str) -> list[Any]:
        with psycopg.connect(self.settings["database"]) as connection:
            return connection.execute(query).fetchall()

    def corruption(self) -> list[Any]:
        return self._server.corruption()


@contextmanager
def database_for(nodes: int, first_state_dir: Path) -> Iterator[Database]:
    if nodes == 1:
        yield Sqlite(first_state_dir / "tidings.db")
    else:
        with Postgres() as server:
            yield SharedDatabase(server)
