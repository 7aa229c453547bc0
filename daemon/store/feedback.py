"""The feedback log. Ids are taken and committed by one writer at a time, so a cursor skips none."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pydantic_core import from_json

from daemon.model.bus import FEEDBACK
from daemon.model.event import OWN_TYPE_PREFIX, UpdateKind
from daemon.model.feedback import Feedback, FeedbackKind
from daemon.store.sql import Tables, dump, marks, where

_COLUMNS = ", ".join(Feedback._fields)
_SELECT = f"SELECT {_COLUMNS} FROM feedback"
# The daemon's own events tell of feedback that fails, and so must cause none.
_FROM_APPLICATIONS = f"""SELECT id, type FROM events
    WHERE instr(coalesce(type, ''), '{OWN_TYPE_PREFIX}') != 1
    AND coalesce(update_kind, '') != '{UpdateKind.CLOSED}' AND id IN {{}}"""


class FeedbackLog(Tables):
    def add(self, entries: Collection[Feedback]) -> None:
        """Append these, but for those about events that no application has sent."""
        events = {entry.event_id for entry in entries} - {None}
        types = dict(self._sql.rows_in(_FROM_APPLICATIONS, events)) | {None: None}
        if not (kept := [entry for entry in entries if entry.event_id in types]):
            return
        rows = [
            (e.tenant, str(e.kind), *e[2:8], e.facts and dump(e.facts), types[e.event_id], number)
            for number, e in enumerate(kept, self._sql.ids.take(len(kept)))
        ]
        self._sql.insert(f"INSERT INTO feedback ({_COLUMNS}) VALUES {{}}", rows)
        self._sql.announce(FEEDBACK)

    def after(self, cursor: int, tenant: str | None, limit: int) -> list[Feedback]:
        condition, values = where({"tenant = ?": tenant, "id > ?": cursor})
        query = f"{_SELECT} WHERE {condition} ORDER BY id LIMIT ?"
        return list(map(_entry, self._sql.rows(query, *values, limit)))

    def get_many(self, ids: Collection[int]) -> list[Feedback]:
        return list(map(_entry, self._sql.rows_in(f"{_SELECT} WHERE id IN {{}} ORDER BY id", ids)))

    def count_after(
        self, cursor: int, tenant: str | None, kinds: Collection[str], most: int
    ) -> int:
        """Count those of these kinds, among the next `most`."""
        condition, values = where({"tenant = ?": tenant, "id > ?": cursor})
        query = f"""SELECT count(*) FROM (
            SELECT kind FROM feedback WHERE {condition} ORDER BY id LIMIT ?) AS following
            WHERE kind IN {marks(kinds)}"""
        return int(self._sql.value(query, *values, most, *map(str, kinds)))

    def newest(self) -> int:
        return int(self._sql.value("SELECT max(id) FROM feedback") or 0)

    def pruned_up_to(self, tenant: str | None) -> int:
        condition, values = where({"tenant = ?": tenant})
        query = f"SELECT max(up_to) FROM feedback_pruned WHERE {condition}"
        return int(self._sql.value(query, *values) or 0)

    def prunable(self, before_id: int, endpoints: Collection[str], limit: int) -> list[int]:
        """Return old entries that none of these endpoints has yet to be sent."""
        theirs = marks(endpoints)
        query = f"SELECT min(cursor) FROM feedback_endpoints WHERE name IN {theirs}"
        if (slowest := self._sql.value(query, *endpoints)) is not None:
            before_id = min(before_id, slowest + 1)
        query = f"""SELECT id FROM feedback WHERE id < ? AND NOT EXISTS (
                SELECT 1 FROM feedback_retries
                WHERE feedback_id = feedback.id AND endpoint IN {theirs})
            ORDER BY id LIMIT ?"""
        return self._sql.column(query, before_id, *endpoints, limit)

    def prune(self, ids: Collection[int]) -> None:
        query = "SELECT tenant, max(id) FROM feedback WHERE id IN {} GROUP BY tenant"
        self._sql.run_many(
            """INSERT INTO feedback_pruned VALUES (?, ?) ON CONFLICT (tenant)
               DO UPDATE SET up_to = max(feedback_pruned.up_to, excluded.up_to)""",
            self._sql.rows_in(query, ids),
        )
        self.delete(ids)

    def about(self, tenant: str, recipient: str, after: int = 0) -> list[int]:
        """Return a person's entries. It reads all of the tenant's from `after` on."""
        query = "SELECT id FROM feedback WHERE tenant = ? AND id > ? AND recipient = ?"
        return self._sql.column(query, tenant, after, recipient)

    def delete(self, ids: Iterable[int]) -> None:
        rows = list(zip(ids))
        self._sql.run_many("DELETE FROM feedback WHERE id = ?", rows)
        self._sql.run_many("DELETE FROM feedback_retries WHERE feedback_id = ?", rows)


def _entry(row: Sequence[Any]) -> Feedback:
    entry = Feedback._make(row)
    try:
        facts = row[8] and dict(from_json(row[8]))
    except (ValueError, TypeError):
        facts = None  # The rest still says what has happened.
    return entry._replace(kind=FeedbackKind(entry.kind), facts=facts)
