"""Mutes, from their making until what they held back has been seen to."""

from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from daemon.model.bus import DEADLINES
from daemon.model.mute import Mute
from daemon.store.sql import Tables, dump, where

_COLUMNS = "id, tenant, starts_at, ends_at, types, alerts, channels, reason, created_by"
_SELECT = f"SELECT {_COLUMNS}, cursor FROM mutes"


class Mutes(Tables):
    def add(self, mute: Mute) -> None:
        row = (*mute[:4], *map(dump, mute[4:7]), *mute[7:])
        self._sql.insert(f"INSERT INTO mutes ({_COLUMNS}) VALUES {{}}", [row])
        self._sql.announce(DEADLINES)

    def unended(self, tenant: str | None, now: float) -> list[Mute]:
        """Return those that are in force or yet to start, oldest first."""
        condition, values = where({"tenant = ?": tenant, "ends_at > ?": now})
        rows = self._sql.rows(f"{_SELECT} WHERE {condition}", *values)
        return sorted(map(_mute, rows))

    def in_force(self, tenant: str, now: float) -> list[Mute]:
        if not self._sql.may_have_rows("mutes"):
            return []
        query = f"{_SELECT} WHERE tenant = ?1 AND ends_at > ?2 AND starts_at <= ?2"
        return sorted(map(_mute, self._sql.rows(query, tenant, now)))

    def end(self, tenant: str | None, mute_id: int, now: float) -> bool:
        self._sql.announce(DEADLINES)
        condition, values = where({"tenant = ?": tenant, "id = ?": mute_id, "ends_at > ?": now})
        return bool(self._sql.run(f"UPDATE mutes SET ends_at = ? WHERE {condition}", now, *values))

    def next_to_end(self) -> tuple[Mute, int] | None:
        """Return the mute that ends first, with its cursor."""
        row = self._sql.row(f"{_SELECT} ORDER BY ends_at LIMIT 1")
        return row and (_mute(row), row[-1])

    def advance(self, mute_id: int, cursor: int | None) -> None:
        """Save how far its end has been seen to; `None` deletes it."""
        if cursor is None:
            self._sql.run("DELETE FROM mutes WHERE id = ?", mute_id)
        else:
            self._sql.run("UPDATE mutes SET cursor = ? WHERE id = ?", cursor, mute_id)


@lru_cache(1024)
def _mute(row: Any) -> Mute:
    try:
        return Mute._make((*row[:4], *(tuple(from_json(each)) for each in row[4:7]), *row[7:9]))
    except (ValueError, TypeError):
        # No type is empty, so it silences nothing.
        return Mute(*row[:4], types=("",), reason="it cannot be read")  # type: ignore[misc]
