"""What is to be considered for another channel: the newly dead, and what waits out an outage."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from daemon.model.bus import FALLBACKS
from daemon.model.delivery import Delivery
from daemon.store.deliveries import COLUMNS, read
from daemon.store.sql import Tables, marks, none_of

_UNTRIED = "q.channel = ? AND q.service = ? AND q.fallback_tried = 0"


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

    def take_dead(self, limit: int, leaving: Collection[str]) -> list[Delivery]:
        """Each death is handed out once. Those on the channels in `leaving` stay for others."""
        query = f"""SELECT {COLUMNS} FROM deliveries d WHERE fallback_due = 1
            {none_of("channel", leaving)} ORDER BY id LIMIT ?"""
        dead = read(self._sql.rows(query, *leaving, limit))
        self._mark("UPDATE deliveries SET fallback_due = 0 WHERE id = ?", dead)
        return dead

    def take_waiting(self, outage: Outage, queued_before: float, limit: int) -> list[Delivery]:
        """Each stay in the queue is handed out once."""
        query = f"""SELECT {COLUMNS} FROM queue q JOIN deliveries d ON d.id = q.delivery_id
            WHERE {_UNTRIED} AND q.queued_at <= ? AND q.claim IS NULL
            ORDER BY q.expires_at LIMIT ?"""
        waiting = read(self._sql.rows(query, *outage[:2], queued_before, limit))
        self._mark("UPDATE queue SET fallback_tried = 1 WHERE delivery_id = ?", waiting)
        return waiting

    def next_waiting_since(self, outage: Outage) -> float | None:
        query = f"SELECT q.queued_at FROM queue q WHERE {_UNTRIED} ORDER BY q.expires_at LIMIT 1"
        queued_at: float | None = self._sql.value(query, *outage[:2])
        return queued_at

    def siblings(self, delivery: Delivery, channels: Collection[str]) -> list[Delivery]:
        """What the same event has for the same person, or for own addresses, on these channels."""
        whose = "recipient != '' AND recipient = ?" if delivery.recipient else "recipient = ?"
        query = f"""SELECT {COLUMNS} FROM deliveries d WHERE tenant = ? AND {whose}
            AND event_id = ? AND channel IN {marks(channels)} AND is_digest = 0"""
        values = (delivery.tenant, delivery.recipient, delivery.event_id, *channels)
        return read(self._sql.rows(query, *values))

    def _mark(self, statement: str, deliveries: Iterable[Delivery]) -> None:
        self._sql.run_many(statement, [(delivery.id,) for delivery in deliveries])
