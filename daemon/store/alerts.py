"""The state of each alert."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from daemon.model.alert import Alert
from daemon.model.bus import DEADLINES
from daemon.store.sql import Tables, where

_SELECT = "SELECT document FROM alerts"


class Alerts(Tables):
    def save(self, alerts: Collection[Alert]) -> None:
        dump = _adapter().dump_json
        self._sql.insert(
            """INSERT INTO alerts VALUES {} ON CONFLICT (id) DO UPDATE
               SET thread = excluded.thread, is_live = excluded.is_live,
                   due_at = excluded.due_at, document = excluded.document""",
            [
                (a.id, a.tenant, a.key, a.thread, int(a.is_live), a.due_at, dump(a).decode())
                for a in alerts
            ],
        )
        self._sql.announce(DEADLINES)

    def delete(self, ids: Iterable[int]) -> None:
        self._sql.run_many("DELETE FROM alerts WHERE id = ?", zip(ids))

    def get_many(self, ids: Collection[int]) -> list[Alert]:
        return _read(self._sql.rows_in(f"{_SELECT} WHERE id IN {{}}", ids))

    def with_keys(self, tenant: str, keys: Collection[str]) -> list[Alert]:
        query = f"{_SELECT} WHERE tenant = ? AND alert_key IN {{}}"
        return _read(self._sql.rows_in(query, keys, tenant))

    def live_in(self, thread: int, limit: int = 2**62) -> list[Alert]:
        query = f"{_SELECT} WHERE thread = ? AND +is_live = 1 ORDER BY id LIMIT ?"
        return _read(self._sql.rows(query, thread, limit))

    def live_ids(self, tenant: str | None, before: int | None, limit: int) -> list[int]:
        condition, values = where({"tenant = ?": tenant, "id < ?": before})
        query = f"SELECT id FROM alerts WHERE is_live = 1 AND {condition} ORDER BY id DESC LIMIT ?"
        return self._sql.column(query, *values, limit)

    def live_threads(self, tenant: str, after: int, limit: int) -> list[int]:
        query = """SELECT DISTINCT thread FROM alerts WHERE is_live = 1 AND tenant = ?
            AND thread > ? ORDER BY thread LIMIT ?"""
        return self._sql.column(query, tenant, after, limit)

    def due(self, now: float, limit: int) -> list[int]:
        query = "SELECT id FROM alerts WHERE due_at <= ? ORDER BY due_at LIMIT ?"
        return self._sql.column(query, now, limit)

    def next_due(self) -> float | None:
        due_at: float | None = self._sql.value(
            "SELECT min(due_at) FROM alerts WHERE due_at IS NOT NULL"
        )
        return due_at

    def put_off(self, until: float) -> None:
        """Have none that is open looked at before then."""
        self._sql.run(
            "UPDATE alerts SET due_at = ?1 WHERE due_at > 0 AND due_at < ?1 AND +is_live = 1", until
        )


@cache
def _adapter() -> TypeAdapter[Alert]:
    return TypeAdapter(Alert)


def _read(rows: list[Any]) -> list[Alert]:
    """Leave out a row that cannot be read: its alert then opens anew."""
    alerts = []
    for (document,) in rows:
        with suppress(ValidationError):
            alerts.append(_adapter().validate_json(document))
    return alerts
