"""Browsers' push subscriptions."""

from collections.abc import Collection

from daemon.model.recipient import Device
from daemon.store.sql import Tables, marks, where

_COLUMNS = ", ".join(Device._fields)
_SELECT = f"SELECT {_COLUMNS} FROM devices"
# So that a burst of messages does not write a device's row for each.
_USE_PRECISION = 600


class Devices(Tables):
    def save(self, tenant: str, endpoint: str, device: Device, session_id: int | None) -> Device:
        """Add or renew a device. With a `session_id`, 0 if unknown, a person has added it."""
        # A browser that changes hands gets a new id, so that what is queued stays behind.
        self._sql.run(
            "DELETE FROM devices WHERE tenant = ? AND endpoint = ? AND recipient != ?",
            *(tenant, endpoint, device.recipient),
        )
        statement = f"""INSERT INTO devices ({_COLUMNS}, tenant, endpoint, session_id)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (tenant, endpoint) DO UPDATE
            SET subscription = excluded.subscription, used_at = excluded.used_at,
                name = coalesce(excluded.name, devices.name),
                session_id = coalesce(excluded.session_id, devices.session_id)
            RETURNING {_COLUMNS}"""
        return Device._make(self._sql.row(statement, *device, tenant, endpoint, session_id))

    def note_use(self, ids: Collection[int], now: float) -> None:
        statement = f"""UPDATE devices SET used_at = ?
            WHERE id IN {marks(ids)} AND coalesce(used_at, 0) < ?"""
        self._sql.run(statement, now, *ids, now - _USE_PRECISION)

    def delete_of_sessions(self, tenant: str, recipient: str, session_id: int | None) -> None:
        """Delete the devices of one of a person's sessions, or all that they added themselves."""
        condition, values = where(
            {"tenant = ?": tenant, "recipient = ?": recipient, "session_id = ?": session_id}
        )
        self._sql.run(f"DELETE FROM devices WHERE {condition} AND session_id IS NOT NULL", *values)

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
