"""What `queue_limit` counts: each event once in a pool, however many deliveries it has there.

An ordinary channel has the one pool `""`. A push channel has its intake, and one for each service.
"""

from typing import NamedTuple

from daemon.store.queue import INTAKE
from daemon.store.sql import Tables

_NOT_EVICTED = """NOT EXISTS (SELECT 1 FROM evictions e
    WHERE (e.channel, e.pool, e.tenant, e.event_id) = (p.channel, p.pool, p.tenant, p.event_id))"""
_OF_EVENT = """FROM deliveries d CROSS JOIN queue q ON q.delivery_id = d.id
    WHERE d.event_id = ? AND d.channel = ? AND d.status = 'queued' AND q.pool = ?"""


class QueuedEvent(NamedTuple):
    channel: str
    pool: str
    tenant: str
    event_id: int


class QueuedEvents(Tables):
    def contains(self, queued_event: QueuedEvent) -> bool:
        query = f"""SELECT 1 FROM queued_events p
            WHERE (channel, pool, tenant, event_id) = (?, ?, ?, ?) AND {_NOT_EVICTED}"""
        return bool(self._sql.value(query, *queued_event))

    def count(self, channel: str, pool: str) -> int:
        query = "SELECT sum(total) FROM queued_event_counts WHERE channel = ? AND pool = ?"
        return int(self._sql.value(query, channel, pool) or 0)

    def oldest_of_largest_tenant(self, channel: str, pool: str) -> QueuedEvent:
        tenant, event_id = self._sql.row(
            f"""SELECT tenant, (
                    SELECT event_id FROM queued_events p WHERE p.channel = c.channel
                    AND p.pool = c.pool AND p.tenant = c.tenant AND {_NOT_EVICTED}
                    ORDER BY event_id LIMIT 1) AS oldest
                FROM queued_event_counts c WHERE channel = ? AND pool = ? AND total > 0
                ORDER BY total DESC, oldest LIMIT 1""",
            channel,
            pool,
        )
        return QueuedEvent(channel, pool, tenant, event_id)

    def begin_eviction(self, queued_event: QueuedEvent) -> None:
        """Stop counting an event that still has rows. Triggers end this with its last one."""
        self._sql.run("INSERT INTO evictions VALUES (?, ?, ?, ?)", *queued_event)

    def being_evicted(self, channel: str) -> QueuedEvent | None:
        row = self._sql.row("SELECT * FROM evictions WHERE channel = ? LIMIT 1", channel)
        return QueuedEvent(*row) if row else None

    def delivery_ids(self, queued_event: QueuedEvent, limit: int) -> list[int]:
        values = (queued_event.event_id, queued_event.channel, queued_event.pool)
        return self._sql.column(f"SELECT d.id {_OF_EVENT} LIMIT ?", *values, limit)

    def tenants_in_intake(self, channel: str, after: str, limit: int) -> list[str]:
        """Return the next tenants with events there, going round from `after`."""
        query = """SELECT tenant FROM queued_event_counts WHERE channel = ? AND pool = ?
            AND total > 0 ORDER BY tenant <= ?, tenant LIMIT ?"""
        return self._sql.column(query, channel, INTAKE, after, limit)

    def in_intake(self, channel: str, tenant: str, limit: int) -> list[QueuedEvent]:
        query = """SELECT channel, pool, tenant, event_id FROM queued_events
            WHERE channel = ? AND pool = ? AND tenant = ? ORDER BY event_id LIMIT ?"""
        return list(map(QueuedEvent._make, self._sql.rows(query, channel, INTAKE, tenant, limit)))

    def immediate_in_intake(self, channel: str, limit: int) -> list[QueuedEvent]:
        query = """SELECT channel, pool, tenant, event_id FROM queue INDEXED BY queue_immediate
            WHERE channel = ? AND pool = ? AND lane < 0 ORDER BY position LIMIT ?"""
        rows = self._sql.rows(query, channel, INTAKE, limit)
        return list(map(QueuedEvent._make, dict.fromkeys(rows)))

    def positions_by_service(self, queued_event: QueuedEvent, limit: int) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        query = f"SELECT q.service, q.position {_OF_EVENT} LIMIT ?"
        for service, position in self._sql.rows(
            query, queued_event.event_id, queued_event.channel, queued_event.pool, limit
        ):
            positions.setdefault(service, []).append(position)
        return positions

    def move(self, positions: list[int], pool: str) -> None:
        statement = "UPDATE queue SET pool = ? WHERE position = ?"
        self._sql.run_many(statement, ((pool, position) for position in positions))
