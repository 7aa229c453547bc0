"""Reads a person's inbox rows, filtered and a page at a time."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from daemon.model.inbox import Awaited, InboxFilter, InboxRow
from daemon.store.candidates import NO_END, TOO_MANY, Candidates, budgets
from daemon.store.search import has_terms, of_type
from daemon.store.sql import Tables, where

_STEP = "SELECT 1 FROM escalations WHERE event_id = a.id AND +state"
STEPS_WERE_CANCELLED = f"EXISTS ({_STEP} = 'cancelled') AND NOT EXISTS ({_STEP} = 'waiting')"
"""Of the event `a`, as by a later event that `cancels` it."""
_IS_RESOLVED = """EXISTS (SELECT 1 FROM events r
    WHERE r.thread = a.thread AND r.id > a.id AND r.update_kind = 'resolved')"""
STILL_AWAITED = f"""(i.awaits > 0 AND EXISTS (
    SELECT 1 FROM events a LEFT JOIN questions q ON q.id = a.question WHERE a.id = i.event_id
    AND ((q.state = 'open' AND coalesce(q.expires_at > ?, TRUE))
         OR (i.awaits = {Awaited.ACKNOWLEDGEMENT:d} AND a.acknowledged_at IS NULL
             AND a.is_cancelled = 0 AND NOT ({STEPS_WERE_CANCELLED}) AND NOT {_IS_RESOLVED}))))"""
"""Whether the row `i` can be answered or acknowledged at the time that its placeholder gives."""
_NEEDS_ACTION = f"(i.open = 1 OR {STILL_AWAITED})"
_SELECT = f"""SELECT i.id, i.event_id, i.created_at, i.read_at, i.open,
    i.archive_id IS NOT NULL, {STILL_AWAITED}"""
_ORDER = "ORDER BY i.created_at DESC, i.id DESC LIMIT ?"


class InboxPages(Tables):
    def page(
        self, wanted: InboxFilter, before: tuple[float, int] | None, limit: int, now: float
    ) -> list[InboxRow]:
        if wanted.unread and not wanted.archived:
            # The unread rows are nearly always the newest, so the count lets a scan stop early.
            query = "SELECT unread FROM inbox_counts WHERE tenant = ? AND recipient = ?"
            limit = min(limit, self._sql.value(query, wanted.tenant, wanted.recipient) or 0)
        if not (wanted.terms or wanted.type) or wanted.needs_action:
            return self._scan(wanted, before, -math.inf, limit, now)
        found: list[InboxRow] = []
        rounds = budgets()
        most = next(rounds)
        while True:
            since = self._time_after(wanted, before, most, now)
            found += self._scan(wanted, before, since, limit - len(found), now)
            if len(found) == limit or since == -math.inf:
                return found
            before, most = (since, 0), next(rounds)
            if (older := self._look_up(wanted, since, most, now)) is not None:
                return found + older[: limit - len(found)]

    def count(self, wanted: InboxFilter, most: int, now: float) -> int:
        source, values = _source(wanted, now)
        query = f"SELECT count(*) FROM (SELECT 1 {source} LIMIT ?) AS some_rows"
        return int(self._sql.value(query, *values, most))

    def dealt_with(self, tenant: str, recipient: str, now: float) -> list[int]:
        """Return the rows that are read, need no action, and are not yet archived."""
        source, values = _source(InboxFilter(tenant, recipient, unread=False), now)
        return self._sql.column(f"SELECT i.id {source} AND NOT {_NEEDS_ACTION}", *values, now)

    def recent_types(self, tenant: str, recipient: str, rows: int) -> set[str]:
        """Return the types among a person's newest rows and deliveries."""
        theirs = "tenant = ?1 AND recipient = ?2"
        sources = (
            f"inbox WHERE {theirs} AND hidden = 0 AND archive_id IS NULL ORDER BY created_at DESC",
            f"inbox WHERE {theirs} AND hidden = 0 AND archive_id IS NOT NULL"
            " ORDER BY created_at DESC",
            f"deliveries WHERE {theirs} AND recipient != '' AND channel != 'inbox'"
            " AND status != 'skipped' ORDER BY event_id DESC",
        )
        query = """SELECT DISTINCT type FROM events
            WHERE id IN (SELECT event_id FROM {} LIMIT ?3) AND type IS NOT NULL"""
        return {
            name
            for source in sources
            for name in self._sql.column(query.format(source), tenant, recipient, rows)
        }

    def _scan(
        self,
        wanted: InboxFilter,
        before: tuple[float, int] | None,
        since: float,
        limit: int,
        now: float,
    ) -> list[InboxRow]:
        source, values = _source(wanted, now)
        select, values = f"{_SELECT} {source}", [now, *values]
        rows = []
        if before:
            # Two seeks: as one row comparison, SQLite would scan all rows of equal time.
            same_time = f"{select} AND i.created_at = ? AND i.id < ? {_ORDER}"
            rows = self._sql.rows(same_time, *values, *before, limit)
        earlier = f"{select} AND i.created_at < ? AND i.created_at >= ? {_ORDER}"
        until = before[0] if before else math.inf
        return _read(rows + self._sql.rows(earlier, *values, until, since, limit - len(rows)))

    def _time_after(
        self, wanted: InboxFilter, before: tuple[float, int] | None, rows: int, now: float
    ) -> float:
        """Return how far back a scan of so many rows comes."""
        scanned = InboxFilter(wanted.tenant, wanted.recipient, archived=wanted.archived)
        source, values = _source(scanned, now)
        query = f"SELECT i.created_at {source} AND i.created_at < ? {_ORDER} OFFSET ?"
        time = self._sql.value(query, *values, before[0] if before else math.inf, 1, rows)
        return -math.inf if time is None else time

    def _look_up(
        self, wanted: InboxFilter, until: float, most: int, now: float
    ) -> list[InboxRow] | None:
        """Return all matches before that time, or `None` if there are too many candidates."""
        candidates = Candidates(self._sql, NO_END, most)
        found = candidates.of_type(wanted.type) if wanted.type else TOO_MANY
        if found.floor and wanted.terms:
            found = candidates.with_words(wanted.terms)
        if found.floor:
            return None
        source, values = _source(wanted, now, is_by_event=True)
        query = f"{_SELECT} {source} AND +i.created_at < ? AND i.event_id IN {{}}"
        rows = _read(self._sql.rows_in(query, found.ids, now, *values, until))
        return sorted(rows, key=lambda row: (row.created_at, row.id), reverse=True)


def _read(rows: Iterable[Sequence[Any]]) -> list[InboxRow]:
    return [InboxRow._make((*row[:4], *map(bool, row[4:]))) for row in rows]


def _source(
    wanted: InboxFilter, now: float, *, is_by_event: bool = False
) -> tuple[str, list[object]]:
    """Return the FROM and WHERE of the rows that pass a filter, with their values."""
    values: list[object] = [wanted.tenant, wanted.recipient]
    conditions = [
        f"{'+' * is_by_event}i.tenant = ? AND i.recipient = ?",
        f"i.hidden = 0 AND i.archive_id IS {'NOT' * wanted.archived} NULL",
    ]
    if wanted.unread is not None:
        conditions.append(f"i.read_at IS {'' if wanted.unread else 'NOT'} NULL")
    if wanted.needs_action is not None:
        # The first part is the condition of the index `inbox_to_act_on`.
        needs = f"(i.open + i.awaits > 0 AND {_NEEDS_ACTION})"
        conditions.append(needs if wanted.needs_action else f"NOT {needs}")
        values.append(now)
    if wanted.terms or wanted.type:
        is_of_type, types = where(of_type("e.type", wanted.type))
        has_words = has_terms("e.words", wanted.terms) or "TRUE"
        # As a join, PostgreSQL may start from the events, and read them all.
        conditions.append(
            f"(SELECT {is_of_type} AND {has_words} FROM events e WHERE e.id = i.event_id)"
        )
        values += [*types, *wanted.terms]
    index = ""
    if wanted.needs_action:
        index = "INDEXED BY inbox_to_act_on"
    elif wanted.unread is False and not (wanted.archived or is_by_event):
        index = "INDEXED BY inbox_read_pages"
    return f"FROM inbox i {index} WHERE {' AND '.join(conditions)}", values
