"""The interface between the tables' modules and a connection, and helpers to build SQL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain
from typing import Any, TypeVar

from pydantic_core import to_json

from daemon.model.bus import Report, Topic
from daemon.model.slices import slices
from daemon.store.ids import Ids

T = TypeVar("T")

_ROWS_A_STATEMENT = (50, 10)
# Far below what either database takes as one statement's parameters.
_LONGEST_LIST = 2000


@dataclass
class Effects:
    """What is to happen if, and only if, the work is committed."""

    topics: set[Topic] = field(default_factory=set)
    reports: list[Report] = field(default_factory=list)
    callbacks: list[Callable[[], object]] = field(default_factory=list)

    def copy(self) -> "Effects":
        return Effects(set(self.topics), list(self.reports), list(self.callbacks))


class ItemFailed(Exception):
    """Some item given to `Transaction.isolate` has failed, so the work must run again."""


class Sql(ABC):
    """One connection. Statements are written for SQLite; postgresql/dialect.py translates them."""

    is_shared = False
    """Whether other nodes may use the database. If not, the next four have no meaning."""
    node = ""
    lease = 0.0
    began_at = 0.0
    """The database's own time at the start of this transaction."""
    skip_locked = ""

    def __init__(self, ids: Ids) -> None:
        self.ids = ids
        self.effects = Effects()
        self.isolates = False
        """Whether this is the second run of some work, in which failing items are set apart."""

    @property
    def lease_end(self) -> float:
        return self.began_at + self.lease

    @property
    @abstractmethod
    def changes(self) -> int:
        """How many rows it has changed so far."""

    @abstractmethod
    def is_outage(self, error: Exception) -> bool:
        """Return whether the database is at fault. Any other error fails only its own work."""

    @abstractmethod
    def run(self, statement: str, *values: object) -> int:
        """Run a statement, and return how many rows it changed."""

    @abstractmethod
    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> int: ...

    @abstractmethod
    def rows(self, query: str, *values: object) -> list[Any]: ...

    def insert(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """Insert rows, several to a statement, since triggers give each statement a fixed cost.

        `statement` has `{}` for its values.
        """
        done = 0
        for count in _ROWS_A_STATEMENT:
            while len(rows) - done >= count:
                many = _with_rows(statement, len(rows[0]), count)
                self.run(many, *chain(*rows[done : done + count]))
                done += count
        if rest := rows[done:]:
            self.run_many(_with_rows(statement, len(rows[0]), 1), rest)

    def cached(self, key: Hashable, load: Callable[[], T]) -> T:
        """Return what `load` reads, perhaps from an earlier call with an equal key.

        `load` must depend on nothing but the key and the database, and its result is read-only.
        """
        return load()

    def may_have_rows(self, table: str) -> bool:
        """Return `False` if the table is known to be empty, which saves a query."""
        return True

    def rows_in(self, query: str, listed: Collection[object], *values: object) -> list[Any]:
        """Run a query for a list of any length, in as many parts as that takes.

        `query` has `{}` for the list, after the placeholders of `values`.
        """
        if len(listed) <= _LONGEST_LIST:
            return self.rows(_with_list(query, len(listed)), *values, *listed) if listed else []
        items = list(listed)
        parts = slices(items, _LONGEST_LIST)
        return [row for part in parts for row in self.rows_in(query, part, *values)]

    def row(self, query: str, *values: object) -> Any:
        rows = self.rows(query, *values)
        return rows[0] if rows else None

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query: str, *values: object) -> Any:
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    def announce(self, topic: Topic) -> None:
        self.effects.topics.add(topic)


class Tables:
    """The statements for one subject."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql


def marks(values: Collection[object]) -> str:
    """Return the placeholders of an `IN` list. For one of unbounded length, use `rows_in`."""
    return f"({','.join('?' * len(values))})"


@lru_cache(512)
def _with_list(query: str, length: int) -> str:
    return query.format(marks(range(length)))


@cache
def _with_rows(statement: str, columns: int, rows: int) -> str:
    return statement.format(",".join([marks(range(columns))] * rows))


def none_of(column: str, values: Collection[object]) -> str:
    """Return a further `NOT IN` condition, or nothing if there are no values."""
    return f"AND {column} NOT IN {marks(values)}" if values else ""


def where(conditions: dict[str, object]) -> tuple[str, list[object]]:
    """Join the conditions, each with one placeholder, whose value is not `None`."""
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())


def dump(value: object) -> str:
    return to_json(value).decode()
