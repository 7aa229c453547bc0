"""When held deliveries leave."""

from collections.abc import Collection, Iterable, Mapping

from daemon.model.bus import HOLDS
from daemon.model.delivery import DEVICE_PREFIX, Delivery, Hold
from daemon.store.deliveries import COLUMNS, read
from daemon.store.nodes import Nodes
from daemon.store.sql import Tables, marks, none_of

_SELECT = f"""SELECT {COLUMNS}, h.release_at, h.latest, h.digest_key, h.patience, h.bulk
    FROM holds h CROSS JOIN deliveries d ON d.id = h.delivery_id"""

Held = tuple[Delivery, Hold]


class Holds(Tables):
    def add(self, held: Iterable[Held], *, bulk: bool) -> None:
        self._sql.run_many(
            "INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (d.id, d.tenant, d.recipient, *hold[:-1], int(bulk), hold.release_at)
                for d, hold in held
            ),
        )
        self._sql.announce(HOLDS)

    def remove(self, delivery_ids: Iterable[int]) -> None:
        self._sql.run_many("DELETE FROM holds WHERE delivery_id = ?", zip(delivery_ids))

    def look_again_at(self, times: Mapping[int, float]) -> None:
        """`times` is by delivery id."""
        self._sql.run_many("UPDATE holds SET due_at = ?2 WHERE delivery_id = ?1", times.items())

    def next_due(self) -> float | None:
        """Like `due`, it passes over the channels that only other nodes have."""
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

    def of_digest(self, delivery: Delivery, digest_key: str) -> list[Held]:
        """All that is held for the delivery's person and channel under this key, settled or not."""
        # A person has one address, even if it has changed meanwhile, but may have many devices.
        address = delivery.address or ""
        any_address = bool(delivery.recipient) and not address.startswith(DEVICE_PREFIX)
        return self._held(
            """h.tenant = ? AND h.recipient = ? AND h.digest_key = ?
               AND d.channel = ? AND (? OR d.address = ?) ORDER BY h.delivery_id""",
            delivery.tenant,
            delivery.recipient,
            digest_key,
            delivery.channel,
            any_address,
            address,
        )

    def about(
        self, tenant: str, subject: str, event_type: str, recipients: Collection[str]
    ) -> list[Held]:
        rows = self._sql.rows(
            f"""SELECT {COLUMNS}, h.release_at, h.latest, h.digest_key, h.patience, h.bulk
                FROM deliveries d CROSS JOIN holds h ON h.delivery_id = d.id
                CROSS JOIN events e ON e.id = d.event_id
                WHERE d.tenant = ? AND d.subject = ? AND d.recipient IN {marks(recipients)}
                AND e.type = ?""",
            tenant,
            subject,
            *recipients,
            event_type,
        )
        return _held(rows)

    def _held(self, condition: str, *values: object) -> list[Held]:
        return _held(self._sql.rows(f"{_SELECT} WHERE {condition}", *values))


def _held(rows: list[tuple[object, ...]]) -> list[Held]:
    return list(zip(read(rows), (Hold._make(row[-5:]) for row in rows), strict=True))
