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
        # The database's own idea of lower case, as in the filter.
        terms = self._sql.value("SELECT lower(?)", text).split()
        long = self._newest("event_id", "lookup_events WHERE is_long = 1")
        return any_of(self.with_words(terms), long)

    def of_type(self, pattern: str) -> Found:
        if pattern == "*" or len(name := pattern.removesuffix(".*")) >= KEY_LENGTH:
            return TOO_MANY
        found = [self._newest("event_id", "lookup_events WHERE type = ?", name)]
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
        theirs = "deliveries WHERE tenant = ? AND recipient = ? AND recipient != ''"
        return any_of(Found(), *(each._newest("event_id", theirs, *person) for person in people))

    def tenants(self) -> list[str]:
        """Return those that have a delivery for a person."""
        return self._sql.column(_TENANTS_WITH_DELIVERIES)

    def to_address(self, address: str) -> Found:
        entered = f"id FROM lookup_deliveries WHERE address = substr(lower(?), 1, {KEY_LENGTH})"
        return any_of(self._delivered(entered, address), self._waiting_deliveries())

    def on_channel(self, channel: str) -> Found:
        if channel == INBOX:
            return TOO_MANY
        entered = self._delivered("id FROM lookup_deliveries WHERE channel = ?", channel)
        return any_of(entered, self._waiting_deliveries())

    def with_status(self, status: str) -> Found:
        if status == Status.SENT:
            return TOO_MANY
        return any_of(Found(), *map(self._delivered, _WITH_STATUS.get(status, ())))

    def _waiting_events(self) -> Found:
        new = self._newest("id", f"events WHERE id > {CURSOR}")
        return any_of(new, self._newest("event_id", "lookup_changes WHERE TRUE"))

    def _waiting_deliveries(self) -> Found:
        return self._delivered(f"id FROM deliveries WHERE id > {CURSOR}")

    def _newest(self, column: str, source: str, *values: object) -> Found:
        query = f"SELECT {column} FROM {source} AND {column} < ? ORDER BY {column} DESC LIMIT ?"
        ids = self._sql.column(query, *values, self._before, self._most)
        return Found(ids, ids[-1] if len(ids) == self._most else 0)

    def _delivered(self, selection: str, *values: object) -> Found:
        """Return the events of the newest of these deliveries, and of their digests' members."""
        newest = f"SELECT {selection} ORDER BY 1 DESC LIMIT ?"
        query = f"""SELECT event_id FROM deliveries WHERE id IN ({newest})
            UNION ALL SELECT event_id FROM deliveries WHERE digest_id IN ({newest})"""
        ids = self._sql.column(query, *(*values, self._most) * 2)
        # A delivery's id is above those of its events.
        oldest = f"SELECT {selection} ORDER BY 1 DESC LIMIT 1 OFFSET ?"
        return Found(ids, self._sql.value(oldest, *values, self._most - 1) or 0)
