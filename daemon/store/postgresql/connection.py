"""One connection to PostgreSQL, made when it is needed and again after it is lost."""

import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from daemon.config.redaction import redact, remember_secret
from daemon.model.errors import CannotStart, Invalid
from daemon.store.ids import Ids
from daemon.store.postgresql import dialect
from daemon.store.sql import Sql

_DEFAULTS = {"application_name": "tidings", "connect_timeout": 3, "client_encoding": "UTF8"}
# A plan that was made while a table was nearly empty must not scan it once it has grown.
_SESSION = "SET enable_seqscan = off; SET jit = off; SET lock_timeout = '30s'"
# Planned afresh each time: a kept plan cannot hash the list, and may hold each row against it all.
_LONG_LIST = "IN (" + "?," * 40
_MOST_PARAMETERS = 65_535
DAMAGE = (psycopg.errors.DataCorrupted, psycopg.errors.IndexCorrupted)
OUTAGES = (psycopg.OperationalError, *DAMAGE)
DATABASE_TIME = "extract(epoch FROM clock_timestamp())::float8"


def connection_settings(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:
        # Its message would quote the password.
        raise CannotStart(
            "server.database is not like postgresql://USER:PASSWORD@HOST/NAME"
        ) from None
    remember_secret(str(given.get("password", "")))
    return _DEFAULTS | given


def cause_of(error: psycopg.Error) -> str:
    return redact(str(error).partition("\n")[0])


def cut(connection: psycopg.BaseConnection[Any]) -> None:
    """Make whatever waits on it, in any thread, fail now."""
    with (
        suppress(OSError, psycopg.Error),
        socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as line,
    ):
        line.shutdown(socket.SHUT_RDWR)


class PostgresSql(Sql):
    skip_locked = " FOR UPDATE SKIP LOCKED"
    is_shared = True

    def __init__(self, settings: dict[str, Any], ids: Ids, node: str, lease: float) -> None:
        super().__init__(ids)
        self.node = node
        self.lease = lease
        self.connection: psycopg.Connection[Any] | None = None
        self._settings = settings
        self._changes = 0
        self._cursor: psycopg.RawCursor[Any]

    @property
    def changes(self) -> int:
        return self._changes

    def is_outage(self, error: Exception) -> bool:
        # Class 54 is a statement that passes a limit. It would fail in the same way next time.
        if (getattr(error, "sqlstate", None) or "").startswith("54"):
            return False
        return isinstance(error, (*OUTAGES, psycopg.errors.ReadOnlySqlTransaction))

    def begin(self, statements: str) -> Any:
        """Run these in one round trip, and return the last one's row."""
        if self.connection:
            # It may have been lost while idle, and nothing has been done on it yet.
            with suppress(psycopg.OperationalError):
                return self._last_row(statements)
            self.close()
        self.connection = psycopg.connect(autocommit=True, **self._settings)
        self._cursor = psycopg.RawCursor(self.connection)
        self._cursor.execute(_SESSION)
        return self._last_row(statements)

    def run(self, statement: str, *values: object) -> int:
        return self._execute(statement, values).rowcount

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        match list(rows):
            case []:
                return 0
            case [values]:
                return self.run(statement, *values)
            case many:
                with _refusing_long_keys():
                    self._cursor.executemany(dialect.statement(statement), map(storable, many))
                self._changes += self._cursor.rowcount
                return self._cursor.rowcount

    def rows(self, query: str, *values: object) -> list[Any]:
        return self._execute(query, values).fetchall()

    def cut(self) -> None:
        if connection := self.connection:
            cut(connection)

    def close(self) -> None:
        connection, self.connection = self.connection, None
        if connection:
            connection.close()

    def _execute(self, statement: str, values: Sequence[object]) -> "psycopg.RawCursor[Any]":
        if len(values) > _MOST_PARAMETERS:
            # psycopg would report an outage, and the same work would be tried again for ever.
            raise ValueError(f"a statement has {len(values)} parameters; use `rows_in`")
        prepare = False if _LONG_LIST in statement else None
        with _refusing_long_keys():
            self._cursor.execute(dialect.statement(statement), storable(values), prepare=prepare)
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            self._changes += self._cursor.rowcount
        return self._cursor

    def _last_row(self, statements: str) -> Any:
        self._cursor.execute(statements, prepare=False)
        while self._cursor.nextset():
            pass
        return self._cursor.fetchone()


@contextmanager
def _refusing_long_keys() -> Iterator[None]:
    """Raise `Invalid` for a key that is too long, which psycopg would count as an outage."""
    try:
        yield
    except psycopg.errors.ProgramLimitExceeded:
        raise Invalid("a name or address is too long for PostgreSQL to index") from None


def storable(values: Sequence[object]) -> list[object]:
    """Replace NUL, which PostgreSQL's text cannot hold. Events keep theirs, escaped as JSON."""
    return [v.replace("\0", "\ufffd") if isinstance(v, str) else v for v in values]
