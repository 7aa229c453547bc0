"""The little that the tables' modules need of a connection."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from daemon.model.bus import Report, Topic
from daemon.store.ids import Ids


@dataclass
class Effects:
    """What is to happen if, and only if, the work is committed."""

    topics: set[Topic] = field(default_factory=set)
    reports: list[Report] = field(default_factory=list)
    callbacks: list[Callable[[], object]] = field(default_factory=list)


class Sql:
    def __init__(self, connection: sqlite3.Connection, ids: Ids) -> None:
        self.connection = connection
        self.ids = ids
        self.effects = Effects()

    def run(self, statement: str, *values: object) -> int:
        """Returns how many rows it changed."""
        return self.connection.execute(statement, values).rowcount

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        return self.connection.executemany(statement, rows).rowcount

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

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
    """The placeholders of an `IN` list."""
    return f"({','.join('?' * len(values))})"


def where(conditions: dict[str, object]) -> tuple[str, list[object]]:
    """Joins the conditions, each with one placeholder, whose value is not `None`."""
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())


def dump(value: object) -> str:
    return to_json(value).decode()
