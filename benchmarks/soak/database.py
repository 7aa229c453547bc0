"""Inspects the database directly, without going through the daemon."""

import asyncio
import hashlib
import sqlite3
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.soak.scenario import Json
from tests.support.postgres import Postgres, find_pg_ctl

LEASE_SECONDS = 3
DATABASE, IN_USE, WAL, FILES = "database", "database in use", "WAL", "files"
POSTGRESQL = "PostgreSQL's tables"

_INVARIANT_VIOLATIONS = {
    "work left over": """
        SELECT 'queue' FROM queue UNION SELECT 'queued_events' FROM queued_events
        UNION SELECT 'holds' FROM holds UNION SELECT 'expansions' FROM expansions
        UNION SELECT 'queued_event_counts' FROM queued_event_counts WHERE total != 0""",
    "deliveries that ended badly, or not at all": """
        SELECT channel, status, reason, count(*) FROM deliveries
        WHERE status NOT IN ('sent', 'merged', 'cancelled') AND NOT (
            status = 'skipped' AND reason = 'suppressed'
            AND event_id IN (SELECT id FROM events WHERE update_kind = 'resolved'))
        GROUP BY channel, status, reason""",
    "alerts that are still open": "SELECT alert_key FROM alerts WHERE is_live = 1",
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

    @abstractmethod
    def tables(self) -> list[str]: ...

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """Return the bytes that it takes, by what takes them."""

    @abstractmethod
    def file_contents(self) -> dict[str, str]:
        """Return the hash of each stored attachment, by its id."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write to the folder whatever is not in the nodes' state folders."""

    @abstractmethod
    def restore(self, folder: Path) -> None: ...

    def number(self, query: str) -> int:
        [(number,)] = self.rows(query)
        return int(number or 0)

    def row_counts(self) -> dict[str, int]:
        return {name: self.number(f'SELECT count(*) FROM "{name}"') for name in self.tables()}

    def queued(self) -> int:
        return self.number("SELECT count(*) FROM queue")

    def left_to_prune(self, before: float) -> int:
        """Count the events and idempotency keys from before then, and the files of no event."""
        return self.number(
            f"""SELECT (SELECT count(*) FROM events WHERE created_at < {before})
                + (SELECT count(*) FROM idempotency_keys WHERE created_at < {before})
                + (SELECT count(*) FROM files WHERE delete_at IS NOT NULL)"""
        )

    def work_left(self) -> int:
        """Count the pending work. One query, so that work moving between tables is seen."""
        return self.number(
            """SELECT (SELECT count(*) FROM queue) + (SELECT count(*) FROM holds)
               + (SELECT count(*) FROM expansions)
               + (SELECT count(*) FROM escalations WHERE state = 'waiting')"""
        )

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

    def tables(self) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        return [name for (name,) in self.rows(query)]

    def sizes(self) -> dict[str, int]:
        free = self.number("PRAGMA freelist_count")
        used = (self.number("PRAGMA page_count") - free) * self.number("PRAGMA page_size")
        folder = self._path.parent
        return {
            DATABASE: self._path.stat().st_size,
            IN_USE: used,
            WAL: sum(path.stat().st_size for path in folder.glob(f"{self._path.name}-wal")),
            FILES: sum(path.stat().st_size for path in folder.glob("attachments/*")),
        }

    def file_contents(self) -> dict[str, str]:
        paths = self._path.parent.glob("attachments/*")
        return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}

    def save(self, folder: Path) -> None:
        pass

    def restore(self, folder: Path) -> None:
        pass


class SharedDatabase(Database):
    def __init__(self, server: Postgres) -> None:
        super().__init__({"database": server.new_url(), "lease": f"{LEASE_SECONDS}s"})
        self._server = server

    async def restart(self) -> None:
        async with self.restart_lock:
            restarting = asyncio.create_task(asyncio.to_thread(self._server.restart))
            try:
                await asyncio.shield(restarting)
            finally:
                await restarting  # Or a run that is stopped now would leave the server running.

    def rows(self, query: str) -> list[Any]:
        with psycopg.connect(self.settings["database"]) as connection:
            return connection.execute(query).fetchall()

    def corruption(self) -> list[Any]:
        return self._server.corruption()

    def tables(self) -> list[str]:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        return [name for (name,) in self.rows(query)]

    def sizes(self) -> dict[str, int]:
        tables = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"""
        files = "SELECT sum(length(content)) FROM file_chunks"
        return {POSTGRESQL: self.number(tables), FILES: self.number(files)}

    def file_contents(self) -> dict[str, str]:
        return dict(
            self.rows(
                """SELECT file_id, encode(sha256(string_agg(content, '' ORDER BY number)), 'hex')
                   FROM file_chunks GROUP BY file_id"""
            )
        )

    def save(self, folder: Path) -> None:
        self._run("pg_dump", "--format=custom", "--compress=0", f"--file={folder / 'dump'}")

    def restore(self, folder: Path) -> None:
        self._run("pg_restore", "--exit-on-error", str(folder / "dump"))

    def _run(self, program: str, *arguments: str) -> None:
        [(schema,)] = self.rows("SELECT current_schema()")
        path = Path(find_pg_ctl() or "").resolve().with_name(program)
        options = [f"--dbname={self.settings['database']}", f"--schema={schema}"]
        subprocess.run([path, *options, *arguments], check=True)


@contextmanager
def database_for(nodes: int, first_state_dir: Path) -> Iterator[Database]:
    if nodes == 1:
        yield Sqlite(first_state_dir / "tidings.db")
    else:
        with Postgres() as server:
            yield SharedDatabase(server)
