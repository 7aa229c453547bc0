"""What `queue_limit` counts: each event once in a pool, however many deliveries it has there.

An ordinary channel has the one pool `""`. A push channel has its intake, and one for each service.
"""

from typing import NamedTuple

from daemon.store.queue import INTAKE
from daemon.store.sql import Tables

_OF_EVENT = """FROM deliveries d CROSS JOIN queue q ON q.delivery_id = d.id
    WHERE d.event_id = ? AND d.channel = ? AND d.status = 'queued' AND q.pool = ?"""


class QueuedEvent(NamedTuple):
    channel: str
    pool: str
    tenant: str
    event_id: int


class QueuedEvents(Tables):
    def contains(self, queued_event: QueuedEvent) -> bool:
        query = "SELECT 1 FROM queued_events WHERE (channel, pool, tenant, event_id) = (?, ?, ?, ?)"
        return bool(self._sql.value(query, *queued_event))

    def count(self, channel: str, pool: str) -> int:
        query = "SELECT sum(total) FROM queued_event_counts WHERE channel = ? AND pool = ?"
        return int(self._sql.value(query, channel, pool) or 0)

    def oldest_of_largest_tenant(self, channel: str, pool: str) -> QueuedEvent:
        tenant, event_id = self._sql.row(
            """SELECT tenant, (SELECT min(event_id) FROM queued_events p WHERE p.channel = c.channel
                               AND p.pool = c.pool AND p.tenant = c.tenant) AS oldest
               FROM queued_event_counts c WHERE channel = ? AND pool = ? AND total > 0
               ORDER BY total DESC, oldest LIMIT 1""",
            channel,
            pool,
        )
        return QueuedEvent(channel, pool, tenant, event_id)

    def delivery_ids(self, queued_event: QueuedEvent) -> list[int]:
        values = (queued_event.event_id, queued_event.channel, queued_event.pool)
        return self._sql.column(f"SELECT d.id {_OF_EVENT}", *values)

    def in_intake(self, channel: str, limit: int) -> list[QueuedEvent]:
        query = """SELECT channel, pool, tenant, event_id FROM queued_events
            WHERE channel = ? AND pool = ?"""
        rows = self._sql.rows(f"{query} ORDER BY event_id LIMIT ?", channel, INTAKE, limit)
        return list(map(QueuedEvent._make, rows))

    def positions_by_service(self, queued_event: QueuedEvent) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        query = f"SELECT q.service, q.position {_OF_EVENT}"
        for service, position in self._sql.rows(
            query, queued_event.event_id, queued_event.channel, queued_event.pool
        ):
            positions.setdefault(service, []).append(position)
        return positions

    def move(self, positions: list[int], pool: str) -> None:
        statement = "UPDATE queue SET pool = ? WHERE position = ?"
        self._sql.run_many(statement, ((pool, position) for position in positions))
