"""Runs statements on one SQLite connection."""

import sqlite3
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from daemon.store.damage import primary_code
from daemon.store.ids import Ids
from daemon.store.read_cache import ReadCache, may_write_cached_table
from daemon.store.sql import Sql, T

_OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_READONLY,
}

# Without one, the module searches for an adapter for every NULL that it is given. This one
# returns `None` as a lambda would, without a call into Python.
sqlite3.register_adapter(type(None), dict[None, None]().get)


class SqliteSql(Sql):
    def __init__(self, connection: sqlite3.Connection, ids: Ids) -> None:
        super().__init__(ids)
        self._connection = connection

    @property
    def changes(self) -> int:
        return self._connection.total_changes

    def is_outage(self, error: Exception) -> bool:
        return primary_code(error) in _OUTAGES

    def run(self, statement: str, *values: object) -> int:
        return self._connection.execute(statement, values).rowcount

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        return self._connection.executemany(statement, rows).rowcount

    def rows(self, query: str, *values: object) -> list[Any]:
        return self._connection.execute(query, values).fetchall()


class WritingSql(SqliteSql):
    """The connection that writes. It knows of every change, and so may cache what it reads."""

    def __init__(self, connection: sqlite3.Connection, ids: Ids) -> None:
        super().__init__(connection, ids)
        self.cache = ReadCache()
        self._data_version = None

    def notice_outside_changes(self) -> None:
        """Empty the cache if another program has written. Call it when a transaction begins."""
        before, self._data_version = self._data_version, self.value("PRAGMA data_version")
        if self._data_version != before:
            self.cache.clear()

    def cached(self, key: Hashable, load: Callable[[], T]) -> T:
        return self.cache.get(key, load)

    def may_have_rows(self, table: str) -> bool:
        return self.cache.get(table, lambda: bool(self.rows(f"SELECT 1 FROM {table} LIMIT 1")))

    def run(self, statement: str, *values: object) -> int:
        changed = self._connection.execute(statement, values).rowcount
        if (changed and may_write_cached_table(statement)) or statement.startswith("ROLLBACK"):
            self.cache.clear()
        return changed

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        changed = self._connection.executemany(statement, rows).rowcount
        if changed and may_write_cached_table(statement):
            self.cache.clear()
        return changed

    def rows(self, query: str, *values: object) -> list[Any]:
        rows = self._connection.execute(query, values).fetchall()
        if may_write_cached_table(query):
            self.cache.clear()
        if self.cache.is_loading:
            self.cache.note_read(query, rows)
        return rows
