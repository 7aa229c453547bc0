"""What is to be considered for another channel: the newly dead, and what waits out an outage."""

from collections.abc import Collection
from typing import NamedTuple

from daemon.model.bus import FALLBACKS
from daemon.model.delivery import Delivery
from daemon.store.deliveries import COLUMNS, read
from daemon.store.sql import Tables, none_of

_UNTRIED = "+q.channel = ? AND q.service = ? AND q.fallback_tried = 0"


class Outage(NamedTuple):
    """From when a breaker opens to the next success. Unlike the breaker, it outlasts a restart."""

    channel: str
    service: str
    since: float


class Fallbacks(Tables):
    def begin_outage(self, outage: Outage) -> None:
        if self._sql.run("INSERT INTO outages VALUES (?, ?, ?) ON CONFLICT DO NOTHING", *outage):
            self._sql.announce(FALLBACKS)

    def end_outage(self, channel: str, service: str) -> None:
        self._sql.run("DELETE FROM outages WHERE channel = ? AND service = ?", channel, service)

    def outages(self) -> list[Outage]:
        return list(
            map(Outage._make, self._sql.rows("SELECT channel, service, since FROM outages"))
        )

    def wake(self) -> None:
        self._sql.announce(FALLBACKS)

    def due(self, limit: int, except_on: Collection[str]) -> list[Delivery]:
        """Return the deliveries that have failed and not yet been considered for a fallback."""
        query = f"""SELECT {COLUMNS} FROM deliveries d WHERE fallback_due = 1
            {none_of("channel", except_on)} ORDER BY id LIMIT ?"""
        return read(self._sql.rows(query, *except_on, limit))

    def waiting(self, outage: Outage, queued_before: float, limit: int) -> list[Delivery]:
        """Return what waits behind an outage and has not yet been considered for a fallback."""
        query = f"""SELECT {COLUMNS} FROM queue q CROSS JOIN deliveries d ON d.id = q.delivery_id
            WHERE {_UNTRIED} AND q.queued_at <= ? AND q.claim IS NULL
            ORDER BY q.position LIMIT ?"""
        return read(self._sql.rows(query, *outage[:2], queued_before, limit))

    def mark_considered(self, deliveries: Collection[Delivery]) -> None:
        """Keep these out of `due` until they fail again, and out of `waiting` while queued."""
        ids = [(delivery.id,) for delivery in deliveries]
        self._sql.run_many("UPDATE deliveries SET fallback_due = 0 WHERE id = ?", ids)
        self._sql.run_many("UPDATE queue SET fallback_tried = 1 WHERE delivery_id = ?", ids)

    def next_waiting_since(self, outage: Outage) -> float | None:
        query = f"SELECT q.queued_at FROM queue q WHERE {_UNTRIED} ORDER BY q.position LIMIT 1"
        queued_at: float | None = self._sql.value(query, *outage[:2])
        return queued_at
