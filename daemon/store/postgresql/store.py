"""The store on PostgreSQL.

One advisory lock lets one node write at a time, as SQLite's one connection does. So every rule that
rests on "read, decide, write" holds across nodes with the same code: queue limits, idempotency,
order, rates, digests. Sending, which is the slow part, happens outside it.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import psycopg

from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.model.errors import CannotStart, Invalid, Unavailable
from daemon.store.base import Job, Store, T
from daemon.store.ids import Ids
from daemon.store.postgresql.connection import (
    DAMAGE,
    DATABASE_TIME,
    OUTAGES,
    PostgresSql,
    cause_of,
    connection_settings,
)
from daemon.store.postgresql.file_contents import TableContents
from daemon.store.postgresql.notify import CHANNEL, Listener, payloads
from daemon.store.postgresql.schema import OWN_TABLE, TAKE_WRITE_LOCK, migrate
from daemon.store.schema import migration_scripts
from daemon.store.transaction import Transaction
from daemon.supervision import SupervisedLoop

# Each statement must see what the lock's last holder wrote, whatever the server's default is.
_BEGIN_WRITING = f"BEGIN ISOLATION LEVEL READ COMMITTED; {TAKE_WRITE_LOCK}"
_BEGIN_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT {DATABASE_TIME}"
_HOW_TO_RESTORE = (
    "Stop the daemons, and restore PostgreSQL from its latest backup. If only an index is named, "
    "REINDEX mends it."
)
_STATE = f"SELECT {DATABASE_TIME}, last_value, version FROM highest_id, {OWN_TABLE}"


class PostgresStore(Store):
    def __init__(
        self, settings: dict[str, Any], node: str, lease: float, clock: Clock, bus: Bus
    ) -> None:
        hint = "is PostgreSQL running, and server.database right?"
        super().__init__(bus, clock, hint, _HOW_TO_RESTORE)
        self.lease = lease
        self.file_contents = TableContents(self)
        self._scripts = migration_scripts()
        self._ids = ids = Ids(clock, 0)
        self._connect = partial(PostgresSql, settings, ids, node, lease)
        self._sql = self._connect()
        self._transaction = Transaction(self._sql)
        self._readers: dict[int, tuple[PostgresSql, Transaction]] = {}

    def prepare(self) -> None:
        [now] = self._sql.begin(f"{_BEGIN_WRITING}; SELECT {DATABASE_TIME}")
        self._clock.align(now)
        assert self._sql.connection
        migrate(self._sql.connection, self._scripts)
        self._sql.run("COMMIT")

    def cut_connections(self) -> None:
        for sql in (self._sql, *(sql for sql, _ in list(self._readers.values()))):
            sql.cut()

    async def backup(self, target: Path) -> None:
        raise Invalid(
            "this installation is on PostgreSQL: use pg_dump, whose dump has the keys too"
        )

    async def close(self) -> None:
        await super().close()
        for sql in (self._sql, *(sql for sql, _ in self._readers.values())):
            sql.close()

    async def _commit(self, group: list[Job]) -> None:
        await asyncio.get_running_loop().run_in_executor(self._write_thread, self._write, group)

    def _write(self, group: Sequence[Job]) -> None:
        sql = self._sql
        try:
            sql.began_at, highest_id, version = sql.begin(f"{_BEGIN_WRITING}; {_STATE}")
            if version != len(self._scripts):
                sql.close()
                raise Unavailable("a newer release has migrated it; upgrade this node")
            self._clock.align(sql.began_at)
            self._ids.continue_from(highest_id)
            if self.trouble:
                # The others were shut out too, and may hold outcomes that they could not record.
                self._transaction.claims.renew_all()
            for _ in self._do_all(group, sql, self._transaction):
                pass
            if self._ids.highest > highest_id:
                sql.run("SELECT setval('highest_id', ?)", self._ids.highest)
            effects = (job.effects for job in group if job.effects and job.error is None)
            topics = {topic for each in effects for topic in each.topics}
            for payload in payloads(sql.node, topics):
                sql.run(f"SELECT pg_notify({CHANNEL}, ?)", payload)
            sql.run("COMMIT")
        except psycopg.Error as error:
            sql.close()
            raise self._unavailable(error) from None

    def _read(self, work: Callable[[Transaction], T]) -> T:
        if threading.get_ident() not in self._readers:
            self._readers[threading.get_ident()] = (opened := self._connect()), Transaction(opened)
        sql, transaction = self._readers[threading.get_ident()]
        try:
            [sql.began_at] = sql.begin(_BEGIN_READING)
            try:
                return work(transaction)
            finally:
                # Not ROLLBACK, on which psycopg forgets its prepared statements.
                sql.run("COMMIT")
        except OUTAGES as error:
            sql.close()
            raise self._unavailable(error, "the database cannot be read: ") from None

    def _unavailable(self, error: psycopg.Error, context: str = "") -> Unavailable:
        if isinstance(error, DAMAGE):
            return self._note_damage(cause_of(error))
        return Unavailable(context + cause_of(error))


@asynccontextmanager
async def open_postgresql(
    url: str, node: str, lease: float, clock: Clock, bus: Bus
) -> AsyncIterator[Store]:
    settings = connection_settings(url)
    store = PostgresStore(settings, node, lease, clock, bus)
    listener = Listener(settings, node, lease, bus, store.cut_connections)
    # It starts first: a stalled writer could otherwise keep this node from starting.
    store.loops.append(loop := SupervisedLoop("PostgreSQL's notifications"))
    listening = asyncio.create_task(loop.run(listener.run))
    try:
        try:
            await anyio.to_thread.run_sync(store.prepare)
        except psycopg.Error as error:
            raise CannotStart(f"server.database: {cause_of(error)}") from None
        yield store
    finally:
        with anyio.CancelScope(shield=True):
            await store.close()
            listening.cancel()
            await asyncio.gather(listening, return_exceptions=True)
