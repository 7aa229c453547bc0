"""Reads a person's inbox rows, filtered and a page at a time."""

from daemon.model.inbox import Awaited, InboxFilter, InboxRow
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
_ORDER = "ORDER BY i.created_at DESC, i.id DESC LIMIT ?"


class InboxPages(Tables):
    def page(
        self, wanted: InboxFilter, before: tuple[float, int] | None, limit: int, now: float
    ) -> list[InboxRow]:
        source, values = _source(wanted, now)
        select = f"""SELECT i.id, i.event_id, i.created_at, i.read_at, i.open,
            i.archive_id IS NOT NULL, {STILL_AWAITED} {source}"""
        values = [now, *values]
        if before is None:
            rows = self._sql.rows(f"{select} {_ORDER}", *values, limit)
        else:
            # Two seeks: as one row comparison, SQLite would scan all rows of equal time.
            same_time = f"{select} AND i.created_at = ? AND i.id < ? {_ORDER}"
            rows = self._sql.rows(same_time, *values, *before, limit)
            earlier = f"{select} AND i.created_at < ? {_ORDER}"
            rows += self._sql.rows(earlier, *values, before[0], limit - len(rows))
        return [InboxRow._make((*row[:4], *map(bool, row[4:]))) for row in rows]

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


def _source(wanted: InboxFilter, now: float) -> tuple[str, list[object]]:
    """Return the FROM and WHERE of the rows that pass a filter, with their values."""
    condition, values = where(
        {"i.tenant = ?": wanted.tenant, "i.recipient = ?": wanted.recipient}
        | of_type("e.type", wanted.type)
    )
    conditions = [condition, f"i.hidden = 0 AND i.archive_id IS {'NOT' * wanted.archived} NULL"]
    if wanted.unread is not None:
        conditions.append(f"i.read_at IS {'' if wanted.unread else 'NOT'} NULL")
    if wanted.needs_action is not None:
        # The first part is the condition of the index `inbox_to_act_on`.
        needs = f"(i.open + i.awaits > 0 AND {_NEEDS_ACTION})"
        conditions.append(needs if wanted.needs_action else f"NOT {needs}")
        values.append(now)
    if wanted.terms:
        conditions.append(has_terms("e.words", wanted.terms))
        values += wanted.terms
    index = "INDEXED BY inbox_to_act_on" if wanted.needs_action else ""
    events = "CROSS JOIN events e ON e.id = i.event_id" if wanted.terms or wanted.type else ""
    return f"FROM inbox i {index} {events} WHERE {' AND '.join(conditions)}", values
