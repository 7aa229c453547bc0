"""Finds the events that may pass one filter, in work that is bounded by the caller.

The caller tests each against the filter itself. What is not yet in the lookup tables is always
a candidate, so results never depend on how far those have been filled.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from daemon.model.delivery import INBOX, Status
from daemon.store.lookup import CURSOR, KEY_LENGTH, PERIOD_SECONDS
from daemon.store.sql import Sql, Tables
from daemon.store.trigrams import trigrams_on

NO_END = 2**62
_FIRST_BUDGET = 250
_DEAD = (
    "id FROM deliveries WHERE (status = 'dead' OR status = 'dropped') AND purged = 0",
    "id FROM deliveries WHERE purged = 1",
)
_WITH_STATUS: dict[str, Sequence[str]] = {
    Status.HELD: ["delivery_id FROM holds"],
    Status.QUEUED: ["delivery_id FROM queue"],
    Status.SENDING: ["delivery_id FROM queue WHERE claim IS NOT NULL"],
    Status.DEAD: _DEAD,
    Status.DROPPED: _DEAD,
    Status.CANCELLED: ["id FROM deliveries WHERE status = 'cancelled'"],
    Status.SKIPPED: ["id FROM deliveries WHERE status = 'skipped'"],
}
_TENANTS_WITH_DELIVERIES = """WITH RECURSIVE found (name) AS (
        SELECT min(tenant) FROM deliveries WHERE recipient != ''
        UNION ALL
        SELECT (SELECT min(tenant) FROM deliveries WHERE recipient != '' AND tenant > name)
        FROM found WHERE name IS NOT NULL)
    SELECT name FROM found WHERE name IS NOT NULL"""


class Found(NamedTuple):
    ids: Collection[int] = ()
    floor: int = 0
    """No event from this id on is missing."""


TOO_MANY = Found(floor=NO_END)


def budgets() -> Iterator[int]:
    """Yield how many rows each round of a search may read, by a scan or as candidates.

    Trying both in turn costs a small multiple of the cheaper: a scan for what is common, and
    the candidates for what is rare.
    """
    return (_FIRST_BUDGET * 3**round_ for round_ in count())


def any_of(*found: Found) -> Found:
    return Found({n for each in found for n in each.ids}, max(each.floor for each in found))


class Candidates(Tables):
    """Each method reads about `most` rows. Events from `before` on may be left out."""

    def __init__(self, sql: Sql, before: int, most: int) -> None:
        super().__init__(sql)
        self._before = before
        self._most = most

    def with_words(self, terms: Sequence[str]) -> Found:
        if (waiting := self._waiting_events()).floor:
            return TOO_MANY
        ids = trigrams_on(self._sql).events_with(terms, self._most)
        return TOO_MANY if ids is None else any_of(Found(ids), waiting)

    def with_text_in_document(self, text: str) -> Found:
        long = self._newest("event_id", "lookup_events WHERE is_long = 1")
        return any_of(self.with_words(self._lower(text).split()), long)

    def of_type(self, pattern: str) -> Found:
        if pattern == "*" or len(name := pattern.removesuffix(".*")) >= KEY_LENGTH:
            return TOO_MANY
        found = [self._newest_by("type", name, "lookup_events WHERE TRUE")]
        if name != pattern:
            query = "SELECT event_id FROM lookup_events WHERE type >= ? AND type < ? LIMIT ?"
            ids = self._sql.column(query, f"{name}.", f"{name}/", self._most)
            found.append(Found(ids) if len(ids) < self._most else TOO_MANY)
        return any_of(*found, self._waiting_events())

    def accepted_between(self, since: float | None, until: float | None) -> Found:
        periods = (
            -NO_END if since is None else int(since // PERIOD_SECONDS),
            # PostgreSQL has rounded the times to the second.
            NO_END if until is None else int((until + 1) // PERIOD_SECONDS),
        )
        query = """SELECT min(first_id), max(last_id) FROM lookup_periods
            WHERE period BETWEEN ? AND ?"""
        first, last = self._sql.row(query, *periods)
        entered = self._newest("id", "events WHERE id >= ? AND id <= ?", first or 0, last or 0)
        return any_of(entered, self._newest("id", f"events WHERE id > {CURSOR}"))

    def for_people(self, people: Collection[tuple[str, str]]) -> Found:
        """Return those with a delivery for one of these, each given by tenant and id."""
        each = Candidates(self._sql, self._before, self._most // max(len(people), 1) + 1)
        theirs = "deliveries WHERE tenant = ? AND recipient != ''"
        found = (each._newest_by("recipient", name, theirs, tenant) for tenant, name in people)
        return any_of(Found(), *found)

    def tenants(self) -> list[str]:
        """Return those that have a delivery for a person."""
        return self._sql.column(_TENANTS_WITH_DELIVERIES)

    def to_address(self, address: str) -> Found:
        entered = self._entered_deliveries("address", self._lower(address)[:KEY_LENGTH])
        return any_of(entered, self._waiting_deliveries())

    def on_channel(self, channel: str) -> Found:
        if channel == INBOX:
            return TOO_MANY
        return any_of(self._entered_deliveries("channel", channel), self._waiting_deliveries())

    def with_status(self, status: str) -> Found:
        if status == Status.SENT:
            return TOO_MANY
        return any_of(Found(), *map(self._deliveries, _WITH_STATUS.get(status, ())))

    def _lower(self, text: str) -> str:
        """Return it in lower case as the filter has it, which differs from Python's."""
        return str(self._sql.value("SELECT lower(?)", text))

    def _waiting_events(self) -> Found:
        new = self._newest("id", f"events WHERE id > {CURSOR}")
        return any_of(new, self._newest("event_id", "lookup_changes WHERE TRUE"))

    def _waiting_deliveries(self) -> Found:
        return self._deliveries(f"id FROM deliveries WHERE id > {CURSOR}")

    def _newest(self, column: str, source: str, *values: object) -> Found:
        query = f"SELECT {column} FROM {source} AND {column} < ? ORDER BY {column} DESC LIMIT ?"
        return self._found(self._sql.column(query, *values, self._before, self._most))

    def _newest_by(self, column: str, value: str, source: str, *values: object) -> Found:
        # With `=`, PostgreSQL may follow the index of ids, and pass over every other value.
        query = f"""SELECT event_id FROM {source} AND {column} >= ?
            AND ({column}, event_id) < (?, ?) ORDER BY {column} DESC, event_id DESC LIMIT ?"""
        return self._found(self._sql.column(query, *values, value, value, self._before, self._most))

    def _entered_deliveries(self, column: str, value: str) -> Found:
        # A range, for the same reason.
        query = f"""SELECT id FROM lookup_deliveries WHERE {column} >= ?1 AND {column} <= ?1
            ORDER BY {column} DESC, id DESC LIMIT ?2"""
        return self._events_of(self._sql.column(query, value, self._most))

    def _deliveries(self, selection: str) -> Found:
        query = f"SELECT {selection} ORDER BY 1 DESC LIMIT ?"
        return self._events_of(self._sql.column(query, self._most))

    def _events_of(self, newest_deliveries: list[int]) -> Found:
        """Return their events, and those of their members if they are digests."""
        query = "SELECT event_id FROM deliveries WHERE {} IN {{}}"
        rows = (self._sql.rows_in(query.format(c), newest_deliveries) for c in ("id", "digest_id"))
        # A delivery's id is above those of its events, so its floor holds for them.
        floor = self._found(newest_deliveries).floor
        return Found([event_id for some in rows for (event_id,) in some], floor)

    def _found(self, newest: list[int]) -> Found:
        return Found(newest, newest[-1] if len(newest) == self._most else 0)
