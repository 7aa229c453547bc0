"""SQLite: one writing connection, and one for each reading thread."""

import asyncio
import sqlite3
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.model.errors import CannotStart, Unavailable
from daemon.store.base import Job, Store, T
from daemon.store.ids import Ids, time_of
from daemon.store.schema import check_version, migrate, migration_scripts
from daemon.store.sql import Sql
from daemon.store.sqlite_scrubbing import Scrubber, waiting_for_locks
from daemon.store.transaction import Transaction

# For RETURNING.
_OLDEST_SQLITE = (3, 35)
_LOCK_WAIT_MS = 5000
_WRITER_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -8000;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 33554432;
"""
_OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_READONLY,
}

# Without one, the module searches for an adapter for every NULL that it is given.
sqlite3.register_adapter(type(None), lambda null: null)


class SqliteSql(Sql):
    def __init__(self, connection: sqlite3.Connection, ids: Ids) -> None:
        super().__init__(ids)
        self._connection = connection

    def run(self, statement: str, *values: object) -> int:
        return self._connection.execute(statement, values).rowcount

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        return self._connection.executemany(statement, rows).rowcount

    def rows(self, query: str, *values: object) -> list[Any]:
        return self._connection.execute(query, values).fetchall()


class SqliteStore(Store):
    """The store on SQLite.

    Statements that write run on the event loop, and only the commit goes to a thread. They take
    microseconds, whereas on a thread each would queue for the interpreter lock behind a busy loop.
    """

    def __init__(self, path: Path, connection: sqlite3.Connection, clock: Clock, bus: Bus) -> None:
        super().__init__(bus, f"is there room in {path.parent} (server.state_dir)?")
        self._path = path
        self._connection = connection
        highest = highest_id(connection)
        if highest and time_of(highest) > clock.steady():
            # The wall clock was set back, and every stored retry would wait that much longer.
            clock.align(time_of(highest))
        self._sql = SqliteSql(connection, Ids(clock, highest))
        self._transaction = Transaction(self._sql)
        self._readers: dict[int, tuple[sqlite3.Connection, Transaction]] = {}
        self._clock = clock
        self._scrubber = Scrubber(connection, clock)
        self._is_scrub_wanted = False

    async def scrub(self) -> None:
        self._is_scrub_wanted = True
        await self.settled()

    async def backup(self, target: Path) -> None:
        def copy() -> None:
            with closing(self._connect_reader()) as source, closing(sqlite3.connect(target)) as to:
                source.backup(to)

        try:
            await anyio.to_thread.run_sync(copy)
        except sqlite3.Error as error:
            raise Unavailable(f"the backup could not be written: {error}") from None

    async def close(self) -> None:
        await super().close()
        for connection, _ in self._readers.values():
            connection.close()

    async def _commit(self, group: Sequence[Job]) -> bool:
        in_thread = partial(asyncio.get_running_loop().run_in_executor, self._write_thread)
        connection, changes_before = self._connection, self._connection.total_changes
        try:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                await in_thread(self._begin_when_unlocked)
            if group[0].alone:
                await in_thread(self._do, group[0], self._sql, self._transaction)
            else:
                for job in group:
                    self._do(job, self._sql, self._transaction)
            has_written = connection.total_changes != changes_before
            if has_written:
                await in_thread(connection.commit)
            if self._is_scrub_wanted or self._scrubber.due_at <= self._clock.steady():
                self._is_scrub_wanted = False
                connection.rollback()
                await in_thread(self._scrubber.run)
            return has_written
        except sqlite3.Error as error:
            raise Unavailable(str(error)) from None
        finally:
            connection.rollback()

    def _begin_when_unlocked(self) -> None:
        """Wait for someone who has the file open by hand. SQLite may wait only off the loop."""
        with waiting_for_locks(self._connection, _LOCK_WAIT_MS):
            self._connection.execute("BEGIN IMMEDIATE")

    def _connect_reader(self) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?mode=ro"
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    def _read(self, work: Callable[[Transaction], T]) -> T:
        try:
            if threading.get_ident() not in self._readers:
                opened = self._connect_reader()
                reader = opened, Transaction(SqliteSql(opened, self._sql.ids))
                self._readers[threading.get_ident()] = reader
            connection, transaction = self._readers[threading.get_ident()]
            connection.execute("BEGIN")
            try:
                return work(transaction)
            finally:
                connection.rollback()
        except sqlite3.Error as error:
            if self._is_outage(error):
                raise Unavailable(f"the database cannot be read: {error}") from None
            raise

    def _is_outage(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUTAGES


@asynccontextmanager
async def open_sqlite(path: Path, clock: Clock, bus: Bus) -> AsyncIterator[Store]:
    with closing(connect_writer(path)) as connection:
        store = SqliteStore(path, connection, clock, bus)
        try:
            yield store
        finally:
            with anyio.CancelScope(shield=True):
                await store.close()


def connect_writer(path: Path) -> sqlite3.Connection:
    """Open the database for writing, making or migrating it first. Raises `CannotStart`."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise CannotStart(
            f"this Python uses SQLite {sqlite3.sqlite_version}, and Tidings needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or later; install a newer one, or use "
            "PostgreSQL (server.database)"
        )
    scripts, connection = migration_scripts(), None
    try:
        if path.exists():
            check_version(path, len(scripts))
        else:
            path.touch(0o600)
        connection = sqlite3.connect(
            path, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        connection.executescript(_WRITER_PRAGMAS)
        migrate(connection, scripts)
        connection.execute("PRAGMA busy_timeout = 0")
    except (OSError, sqlite3.Error) as error:
        if connection:
            connection.close()
        raise CannotStart(f"cannot open the database {path}: {error}") from None
    return connection


def highest_id(connection: sqlite3.Connection) -> int:
    tables = ("events", "deliveries", "inbox", "devices", "access_tokens", "expansions", "queue")
    return max(connection.execute(f"SELECT max(rowid) FROM {t}").fetchone()[0] or 0 for t in tables)
