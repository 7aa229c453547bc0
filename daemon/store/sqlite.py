"""SQLite: one writing connection, and one for each reading thread."""

import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path

import anyio

from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.model.errors import Unavailable
from daemon.store.base import Job, Store, T
from daemon.store.damage import DAMAGE_CODES, HOW_TO_RESTORE, find_damage, primary_code
from daemon.store.file_contents import FOLDER, FolderContents
from daemon.store.ids import Ids, time_of
from daemon.store.sqlite_connection import SqliteSql, WritingSql
from daemon.store.sqlite_file import cannot_open, connect_writer, highest_id, is_checked_at_start
from daemon.store.sqlite_scrubbing import Scrubber, waiting_for_locks
from daemon.store.sqlite_syncing import UnsyncedCommits
from daemon.store.transaction import Transaction

_LOCK_WAIT_MS = 5000
_GROUP_SECONDS = 0.025


class SqliteStore(Store):
    """The store on SQLite.

    Statements that write run on the event loop, and only the commit goes to a thread. They take
    microseconds, whereas on a thread each would queue for the interpreter lock behind a busy loop.
    """

    def __init__(self, path: Path, connection: sqlite3.Connection, clock: Clock, bus: Bus) -> None:
        hint = f"is there room in {path.parent} (server.state_dir)?"
        super().__init__(bus, clock, hint, HOW_TO_RESTORE)
        self.file_contents = FolderContents(path.with_name(FOLDER))
        self._path = path
        self._connection = connection
        highest = highest_id(connection)
        if highest and time_of(highest) > clock.steady():
            # The wall clock was set back, and every stored retry would wait that much longer.
            clock.align(time_of(highest))
        self._sql = WritingSql(connection, Ids(clock, highest))
        self._transaction = Transaction(self._sql)
        self._readers: dict[int, tuple[sqlite3.Connection, Transaction]] = {}
        self._scrubber = Scrubber(connection, clock, is_awaited=lambda: bool(self._jobs))
        self._unsynced = UnsyncedCommits(path)
        self._waits_for_disk = True
        self._is_just_checked = is_checked_at_start(path)
        self._is_closing = False
        self._is_scrub_wanted = False

    async def sync(self) -> None:
        await self._unsynced.sync()

    async def scrub(self) -> bool:
        self._is_scrub_wanted = True
        await self.settled()
        return not (self._is_scrub_wanted or self._scrubber.was_hindered)

    async def backup(self, target: Path) -> None:
        def copy() -> str | None:
            with closing(self._connect_reader()) as source, closing(sqlite3.connect(target)) as to:
                # It is only packed and deleted, and syncing it would hold up our own commits.
                to.execute("PRAGMA synchronous = OFF")
                source.backup(to)
                to.executescript("PRAGMA secure_delete = ON; DELETE FROM sensitive_contents")
                return find_damage(to)

        try:
            if damage := await anyio.to_thread.run_sync(copy):
                raise self._note_damage(damage)
        except sqlite3.Error as error:
            raise self._unavailable(error, "the backup could not be written: ") from None

    async def look_for_damage(self) -> None:
        def look() -> str | None:
            with closing(self._connect_reader()) as connection:
                return find_damage(connection, lambda: self._is_closing)

        if self._is_just_checked:
            self._is_just_checked = False
            return
        try:
            if damage := await anyio.to_thread.run_sync(look, abandon_on_cancel=True):
                self._note_damage(damage)
        except sqlite3.Error as error:
            raise self._unavailable(error, "the database cannot be read: ") from None

    async def close(self) -> None:
        self._is_closing = True
        await super().close()
        self._unsynced.close()
        for connection, _ in self._readers.values():
            connection.close()

    async def _commit(self, group: list[Job]) -> None:
        connection, changes_before = self._connection, self._connection.total_changes
        try:
            self._wait_for_disk(any(job.must_sync for job in group))
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                await self._in_thread(self._begin_when_unlocked)
            self._sql.notice_outside_changes()
            if group[0].alone:
                await self._in_thread(self._do, group[0], self._sql, self._transaction)
            else:
                self._do_on_the_loop(group)
            if connection.total_changes != changes_before:
                await self._commit_changes()
            if self._is_scrub_wanted or self._scrubber.due_at <= self._clock.steady():
                self._is_scrub_wanted = False
                connection.rollback()
                await self._in_thread(self._scrubber.run)
        except BaseException as error:
            self._sql.cache.clear()
            if isinstance(error, sqlite3.Error):
                raise self._unavailable(error) from None
            raise
        finally:
            connection.rollback()

    def _in_thread(self, work: Callable[..., object], *arguments: object) -> Awaitable[object]:
        return self._loop.run_in_executor(self._write_thread, work, *arguments)

    def _wait_for_disk(self, is_wanted: bool) -> None:
        """Say whether the next commit syncs, which cannot change once its transaction has begun."""
        if is_wanted != self._waits_for_disk:
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if is_wanted else 'NORMAL'}")
            self._waits_for_disk = is_wanted

    async def _commit_changes(self) -> None:
        if self._waits_for_disk:
            await self._in_thread(self._connection.commit)
            return
        await self._unsynced.make_room()
        self._unsynced.note_begin()
        try:
            await self._in_thread(self._connection.commit)
        finally:
            self._unsynced.note_end()

    def _do_on_the_loop(self, group: list[Job]) -> None:
        """Do the jobs until their time is up, and leave the rest to the next commit."""
        deadline = time.monotonic() + _GROUP_SECONDS
        for done in self._do_all(group, self._sql, self._transaction):
            if time.monotonic() > deadline:
                self._jobs.extendleft(reversed(group[done:]))
                del group[done:]

    async def _reuse_room(self) -> None:
        """Empty the log into the database, so that the next writes start it afresh."""
        try:
            await self._in_thread(self._connection.executescript, "PRAGMA wal_checkpoint")
        except sqlite3.Error as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: sqlite3.Error, context: str = "") -> Unavailable:
        if primary_code(error) in DAMAGE_CODES:
            return self._note_damage(str(error))
        return Unavailable(f"{context}{error}")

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
            if self._sql.is_outage(error):
                raise self._unavailable(error, "the database cannot be read: ") from None
            raise


@asynccontextmanager
async def open_sqlite(path: Path, clock: Clock, bus: Bus) -> AsyncIterator[Store]:
    with closing(connect_writer(path)) as connection:
        try:
            store = SqliteStore(path, connection, clock, bus)
        except (OSError, sqlite3.Error) as error:
            raise cannot_open(path, error) from None
        try:
            yield store
        finally:
            with anyio.CancelScope(shield=True):
                await store.close()
