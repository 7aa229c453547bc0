"""When held deliveries leave."""

from collections.abc import Collection, Iterable, Mapping

from daemon.model.bus import HOLDS
from daemon.model.delivery import DEVICE_PREFIX, Delivery, Hold
from daemon.store.deliveries import COLUMNS, read
from daemon.store.nodes import Nodes
from daemon.store.sql import Tables, none_of

HOLD_COLUMNS = "h.release_at, h.latest, h.digest_key, h.grace, h.bulk, h.urgency"
_SELECT = f"""SELECT {COLUMNS}, {HOLD_COLUMNS}
    FROM holds h CROSS JOIN deliveries d ON d.id = h.delivery_id"""

Held = tuple[Delivery, Hold]


class Holds(Tables):
    def add(self, held: Iterable[Held]) -> None:
        self._sql.run_many(
            """INSERT INTO holds (delivery_id, tenant, recipient, release_at, latest, digest_key,
                                  grace, bulk, urgency, due_at)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            (
                (d.id, d.tenant, d.recipient, *h[:4], int(h.bulk), h.urgency, h.release_at)
                for d, h in held
            ),
        )
        self._sql.announce(HOLDS)

    def remove(self, delivery_ids: Iterable[int]) -> None:
        self._sql.run_many("DELETE FROM holds WHERE delivery_id = ?", zip(delivery_ids))

    def look_again_at(self, times: Mapping[int, float]) -> None:
        """Put off looking at these deliveries, by id, without changing when they may leave."""
        self._sql.run_many("UPDATE holds SET due_at = ?2 WHERE delivery_id = ?1", times.items())

    def release_for_channel(self, channel: str) -> None:
        """Make due what has been waiting for this channel to come back."""
        statement = """UPDATE holds SET release_at = 0, due_at = 0 WHERE EXISTS (
            SELECT 1 FROM deliveries d WHERE d.id = holds.delivery_id
            AND d.channel = ? AND d.reason = 'channel_removed')"""
        if self._sql.run(statement, channel):
            self._sql.announce(HOLDS)

    def next_due(self) -> float | None:
        """Return when the next hold is due. Like `due`, it leaves out other nodes' channels."""
        theirs = Nodes(self._sql).newer_nodes().channels
        due_at: float | None = self._sql.value(
            f"""SELECT due_at FROM holds h CROSS JOIN deliveries d ON d.id = h.delivery_id
                {none_of("d.channel", theirs)} ORDER BY due_at LIMIT 1""",
            *theirs,
        )
        return due_at

    def due(self, now: float, limit: int) -> list[Held]:
        theirs = Nodes(self._sql).newer_nodes().channels
        condition = f"h.due_at <= ? {none_of('d.channel', theirs)}"
        return self._held(
            f"{condition} ORDER BY h.due_at, h.delivery_id LIMIT ?", now, *theirs, limit
        )

    def due_by_tenant(
        self, now: float, after: str, tenants: int, each: int
    ) -> tuple[list[Held], str]:
        """Return a few due holds of each of the next tenants, and the last; empty at the end."""
        theirs, held = Nodes(self._sql).newer_nodes().channels, []
        first = "SELECT tenant, due_at FROM holds WHERE tenant > ? ORDER BY tenant, due_at LIMIT 1"
        condition = f"""h.tenant = ? AND h.due_at <= ? {none_of("d.channel", theirs)}
            ORDER BY h.due_at, h.delivery_id LIMIT ?"""
        for _ in range(tenants):
            after, due_at = self._sql.row(first, after) or ("", 0)
            if not after:
                break
            if due_at <= now:
                held += self._held(condition, after, now, *theirs, each)
        return held, after

    def of_digest(self, delivery: Delivery, digest_key: str, now: float, limit: int) -> list[Held]:
        """Return what is held for the delivery's person and channel under this key.

        Those that may leave come first, and of those the most urgent.
        """
        # A person has one address, even if it has changed meanwhile, but may have many devices.
        address = delivery.address or ""
        any_address = bool(delivery.recipient) and not address.startswith(DEVICE_PREFIX)
        return self._held(
            """h.tenant = ? AND h.recipient = ? AND h.digest_key = ?
               AND d.channel = ? AND (? OR d.address = ?)
               ORDER BY h.release_at > ?, h.urgency DESC, h.delivery_id LIMIT ?""",
            delivery.tenant,
            delivery.recipient,
            digest_key,
            delivery.channel,
            any_address,
            address,
            now,
            limit,
        )

    def about(
        self, tenant: str, subject: str, event_type: str, recipients: Collection[str]
    ) -> list[Held]:
        """Return what is held for these people, of one type and about one subject."""
        query = f"""SELECT {COLUMNS}, {HOLD_COLUMNS}
            FROM deliveries d CROSS JOIN holds h ON h.delivery_id = d.id
            CROSS JOIN events e ON e.id = d.event_id
            WHERE d.tenant = ? AND d.subject = ? AND e.type = ? AND d.recipient IN {{}}"""
        return _held(self._sql.rows_in(query, recipients, tenant, subject, event_type))

    def _held(self, condition: str, *values: object) -> list[Held]:
        return _held(self._sql.rows(f"{_SELECT} WHERE {condition}", *values))


def _held(rows: list[tuple[object, ...]]) -> list[Held]:
    return list(zip(read(rows), (Hold._make(row[-6:]) for row in rows), strict=True))
