"""SQLite: one writing connection whose commits are shared, and readers on their own threads."""

import asyncio
import sqlite3
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import anyio
import structlog

from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.model.errors import CannotStart, Unavailable
from daemon.store.ids import Ids
from daemon.store.schema import check_version, migrate, migration_scripts
from daemon.store.sql import Effects, Sql
from daemon.store.transaction import Transaction

T = TypeVar("T")
log = structlog.get_logger()

_LARGEST_GROUP = 256
_READERS = 3
_LOCK_WAIT_MS = 5000
_WRITER_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -8000;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 33554432;
"""
# Errors of the machine. Any other is a mistake in one statement, and fails only its caller.
_OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_READONLY,
}


@dataclass(slots=True)
class _Job:
    work: Callable[[Transaction], Any]
    alone: bool
    done: "asyncio.Future[Any]"
    effects: Effects = field(default_factory=Effects)
    result: Any = None
    error: Exception | None = None


class Store:
    """Statements that write run on the event loop, and only the commit goes to a thread.

    They take microseconds, whereas on a thread each would queue for the interpreter lock behind a
    busy loop. Work that may be long says `alone`, and runs on the thread. So work must not touch
    the loop's objects: it leaves that to `Transaction.after_commit`.
    """

    def __init__(self, path: Path, connection: sqlite3.Connection, clock: Clock, bus: Bus) -> None:
        self.path = path
        self.bus = bus
        self.trouble: str | None = None
        """Why the last write failed, until one succeeds."""
        self._connection = connection
        self._sql = Sql(connection, Ids(clock, _highest_id(connection)))
        self._transaction = Transaction(self._sql)
        self._jobs: deque[_Job] = deque()
        self._writing: asyncio.Task[None] | None = None
        self._write_thread = ThreadPoolExecutor(1, "store-write")
        self._read_threads = ThreadPoolExecutor(_READERS, "store-read")
        self._readers: dict[int, tuple[sqlite3.Connection, Transaction]] = {}

    async def write(self, work: Callable[[Transaction], T], *, alone: bool = False) -> T:
        """Do all of `work` or none of it, and return once it is on disk.

        Cancelling the caller does not stop it. Raises `Unavailable` if nothing can be written.
        """
        job = _Job(work, alone, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all())
        result: T = await job.done
        return result

    async def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` on one consistent view, which has every write that has returned."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._read_threads, self._read, work)

    async def backup(self, target: Path) -> None:
        def copy() -> None:
            with closing(self._connect_reader()) as source, closing(sqlite3.connect(target)) as to:
                source.backup(to)

        try:
            await anyio.to_thread.run_sync(copy)
        except sqlite3.Error as error:
            raise Unavailable(f"the backup could not be written: {error}") from None

    async def settled(self) -> None:
        """Return once the writes that have been asked for so far are over."""
        with suppress(Unavailable):
            await self.write(lambda tx: None)

    async def close(self) -> None:
        if self._writing:
            await self._writing
        self._read_threads.shutdown()
        self._write_thread.shutdown()
        for connection, _ in self._readers.values():
            connection.close()

    async def _write_all(self) -> None:
        while self._jobs:
            group = [self._jobs.popleft()]
            while self._jobs and len(group) < _LARGEST_GROUP:
                if group[0].alone or self._jobs[0].alone:
                    break
                group.append(self._jobs.popleft())
            try:
                await self._commit(group)
            except sqlite3.Error as error:
                self._fail(group, error)
            for job in group:
                self._finish(job)
            # Lets those who were waiting come back, so that the next group is as large.
            await asyncio.sleep(0)

    async def _commit(self, group: list[_Job]) -> None:
        loop, connection = asyncio.get_running_loop(), self._connection
        changes_before = connection.total_changes
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            await loop.run_in_executor(self._write_thread, self._begin_when_unlocked)
        if group[0].alone:
            await loop.run_in_executor(self._write_thread, self._do, group[0])
        else:
            for job in group:
                self._do(job)
        if connection.total_changes == changes_before:
            connection.rollback()
            return
        await loop.run_in_executor(self._write_thread, connection.commit)
        if self.trouble:
            self.trouble = None
            log.info("the database can be written again")

    def _begin_when_unlocked(self) -> None:
        """Someone has the file open by hand. Only here, off the loop, may SQLite wait."""
        self._connection.execute(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")
        try:
            self._connection.execute("BEGIN IMMEDIATE")
        finally:
            self._connection.execute("PRAGMA busy_timeout = 0")

    def _do(self, job: _Job) -> None:
        self._sql.effects = job.effects
        self._connection.execute("SAVEPOINT job")
        try:
            job.result = job.work(self._transaction)
        except Exception as error:
            if _is_outage(error):
                raise
            job.error = error
            self._connection.execute("ROLLBACK TO job")
        self._connection.execute("RELEASE job")

    def _fail(self, group: list[_Job], error: sqlite3.Error) -> None:
        self._connection.rollback()
        if self.trouble is None:
            log.error(
                "the database cannot be written; events are refused and sending stops",
                cause=str(error),
                hint=f"is there room in {self.path.parent} (server.state_dir)?",
            )
        self.trouble = f"the database cannot be written: {error}"
        for job in group:
            job.error = Unavailable(self.trouble)

    def _finish(self, job: _Job) -> None:
        if job.error is None:
            try:
                for callback in job.effects.callbacks:
                    callback()
                self.bus.publish(job.effects.topics)
                for report in job.effects.reports:
                    self.bus.report(report)
            except Exception:
                # The work is on disk all the same, and its caller must be told so.
                log.exception("what follows a commit has failed")
        if job.done.cancelled():
            return
        if job.error is None:
            job.done.set_result(job.result)
        else:
            job.done.set_exception(job.error)

    def _connect_reader(self) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode=ro"
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    def _read(self, work: Callable[[Transaction], T]) -> T:
        try:
            if threading.get_ident() not in self._readers:
                opened = self._connect_reader()
                reader = opened, Transaction(Sql(opened, self._sql.ids))
                self._readers[threading.get_ident()] = reader
            connection, transaction = self._readers[threading.get_ident()]
            connection.execute("BEGIN")
            try:
                return work(transaction)
            finally:
                connection.rollback()
        except sqlite3.Error as error:
            if _is_outage(error):
                raise Unavailable(f"the database cannot be read: {error}") from None
            raise


@asynccontextmanager
async def open_store(path: Path, clock: Clock, bus: Bus) -> AsyncIterator[Store]:
    with closing(_connect_writer(path)) as connection:
        store = Store(path, connection, clock, bus)
        try:
            yield store
        finally:
            with anyio.CancelScope(shield=True):
                await store.close()


def _connect_writer(path: Path) -> sqlite3.Connection:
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


def _highest_id(connection: sqlite3.Connection) -> int:
    tables = ("events", "deliveries", "inbox", "devices", "passes", "expansions", "queue")
    return max(connection.execute(f"SELECT max(rowid) FROM {t}").fetchone()[0] or 0 for t in tables)


def _is_outage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUTAGES
