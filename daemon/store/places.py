"""Places: an event takes one in a pool, however many deliveries it has there.

An ordinary channel has the one pool `""`. A push channel has its intake, and one for each service.
"""

from typing import NamedTuple

from daemon.model.delivery import Delivery
from daemon.store.deliveries import COLUMNS, read
from daemon.store.queue import INTAKE
from daemon.store.sql import Tables

_OF_EVENT = """FROM deliveries d CROSS JOIN queue q ON q.delivery_id = d.id
    WHERE d.event_id = ? AND d.channel = ? AND d.status = 'queued' AND q.pool = ?"""


class Place(NamedTuple):
    channel: str
    pool: str
    tenant: str
    event_id: int


class Places(Tables):
    def is_taken(self, place: Place) -> bool:
        query = "SELECT 1 FROM places WHERE (channel, pool, tenant, event_id) = (?, ?, ?, ?)"
        return bool(self._sql.value(query, *place))

    def count(self, channel: str, pool: str) -> int:
        query = "SELECT sum(total) FROM place_counts WHERE channel = ? AND pool = ?"
        return int(self._sql.value(query, channel, pool) or 0)

    def oldest_of_largest_tenant(self, channel: str, pool: str) -> Place:
        tenant, event_id = self._sql.row(
            """SELECT tenant, (SELECT min(event_id) FROM places p WHERE p.channel = c.channel
                               AND p.pool = c.pool AND p.tenant = c.tenant) AS oldest
               FROM place_counts c WHERE channel = ? AND pool = ? AND total > 0
               ORDER BY total DESC, oldest LIMIT 1""",
            channel,
            pool,
        )
        return Place(channel, pool, tenant, event_id)

    def deliveries(self, place: Place) -> list[Delivery]:
        query = f"SELECT {COLUMNS} {_OF_EVENT}"
        return read(self._sql.rows(query, place.event_id, place.channel, place.pool))

    def in_intake(self, channel: str, limit: int) -> list[Place]:
        query = "SELECT channel, pool, tenant, event_id FROM places WHERE channel = ? AND pool = ?"
        rows = self._sql.rows(f"{query} ORDER BY event_id LIMIT ?", channel, INTAKE, limit)
        return list(map(Place._make, rows))

    def positions_by_service(self, place: Place) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        query = f"SELECT q.service, q.position {_OF_EVENT}"
        for service, position in self._sql.rows(query, place.event_id, place.channel, place.pool):
            positions.setdefault(service, []).append(position)
        return positions

    def move(self, positions: list[int], pool: str) -> None:
        statement = "UPDATE queue SET pool = ? WHERE position = ?"
        self._sql.run_many(statement, ((pool, position) for position in positions))
