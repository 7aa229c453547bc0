"""Browsers' push subscriptions."""

from collections.abc import Collection

from daemon.model.recipient import Device
from daemon.store.sql import Tables, marks

_SELECT = "SELECT id, recipient, subscription, created_at FROM devices"


class Devices(Tables):
    def save(
        self, tenant: str, recipient: str, endpoint: str, subscription: str, now: float
    ) -> int:
        # A browser that changes hands gets a new id, so that what is queued stays behind.
        self._sql.run(
            "DELETE FROM devices WHERE tenant = ? AND endpoint = ? AND recipient != ?",
            tenant,
            endpoint,
            recipient,
        )
        device_id: int = self._sql.value(
            """INSERT INTO devices (id, tenant, recipient, endpoint, subscription, created_at)
               VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (tenant, endpoint)
               DO UPDATE SET subscription = excluded.subscription RETURNING id""",
            self._sql.ids.take(),
            tenant,
            recipient,
            endpoint,
            subscription,
            now,
        )
        return device_id

    def page(
        self, tenant: str, recipients: Collection[str], after: int, limit: int
    ) -> list[Device]:
        """Return these people's devices with ids past `after`, by person and oldest first."""
        query = f"""{_SELECT} WHERE tenant = ? AND recipient IN {marks(recipients)} AND +id > ?
            ORDER BY recipient, id LIMIT ?"""
        return list(map(Device._make, self._sql.rows(query, tenant, *recipients, after, limit)))

    def count(self, tenant: str, recipient: str) -> int:
        query = "SELECT count(*) FROM devices WHERE tenant = ? AND recipient = ?"
        return int(self._sql.value(query, tenant, recipient))

    def subscriptions(self, ids: Collection[int]) -> dict[int, str]:
        query = "SELECT id, subscription FROM devices WHERE id IN {}"
        return dict(self._sql.rows_in(query, ids))

    def delete(self, tenant: str, recipient: str, device_id: int) -> bool:
        statement = "DELETE FROM devices WHERE tenant = ? AND recipient = ? AND id = ?"
        return bool(self._sql.run(statement, tenant, recipient, device_id))
