"""Threads: their latest event, and what each of their destinations has had."""

from collections.abc import Collection
from typing import NamedTuple

from daemon.model.delivery import DEVICE_PREFIX, Delivery
from daemon.model.event import UpdateKind
from daemon.store.deliveries import AS_SHOWN, SELECT_SHOWN, read
from daemon.store.sql import Tables, marks, where

_HAS_ARRIVED = "(shown.may_have_arrived = 1 OR shown.status = 'sent')"
# Someone who was skipped for any other reason has not heard of the thread, and is not about to.
_IS_PARTY = "(status != 'skipped' OR reason IN ('muted', 'shared_address'))"
# No index has these by person. An update reaches the rest of a large audience by its `to`.
_BEFORE_THE_THREAD = """(SELECT recipient, channel, status, reason, thread FROM deliveries
    WHERE event_id = ?1 LIMIT 1000) AS latest"""
IS_HEAD = (
    f"coalesce(update_kind, '') NOT IN ('{UpdateKind.PARTLY_RESOLVED}', '{UpdateKind.CLOSED}')"
)


class Head(NamedTuple):
    id: int
    kind: UpdateKind | None


class Threads(Tables):
    def begin(self, event_id: int) -> None:
        self._sql.run("UPDATE events SET thread = id WHERE id = ? AND thread IS NULL", event_id)

    def head(self, thread: int) -> Head | None:
        """Return the event that says how the thread stands now."""
        query = f"SELECT id, update_kind FROM events WHERE thread = ? AND {IS_HEAD}"
        row = self._sql.row(f"{query} ORDER BY id DESC LIMIT 1", thread)
        return row and Head(row[0], row[1] and UpdateKind(row[1]))

    def of_sequence(self, tenant: str, sequence: str, publisher: str | None) -> int | None:
        condition, values = where(
            {"tenant = ?": tenant, "sequence = ?": sequence, "publisher = ?": publisher}
        )
        query = f"SELECT thread FROM events WHERE {condition} AND +archived = 0"
        thread: int | None = self._sql.value(f"{query} ORDER BY id DESC LIMIT 1", *values)
        return thread

    def is_resolution(self, event_id: int) -> bool:
        query = "SELECT 1 FROM events WHERE id = ? AND update_kind = ?"
        return bool(self._sql.value(query, event_id, str(UpdateKind.RESOLVED)))

    def latest_resolutions(self, thread: int) -> list[int]:
        query = """SELECT id FROM events WHERE thread = ? AND update_kind IN (?, ?)
            ORDER BY id DESC LIMIT 10"""
        kinds = map(str, (UpdateKind.RESOLVED, UpdateKind.PARTLY_RESOLVED))
        return self._sql.column(query, thread, *kinds)

    def has_reached_nobody(self, thread: int) -> bool:
        """Return whether it has no delivery but skipped ones, and none is owed or to come."""
        query = f"""SELECT 1
            WHERE EXISTS (SELECT 1 FROM deliveries WHERE thread = ?1 AND {_IS_PARTY})
            OR EXISTS (SELECT 1 FROM expansions x WHERE EXISTS (
                SELECT 1 FROM events WHERE id = x.event_id AND thread = ?1))"""
        return not self._sql.value(query, thread)

    def unacknowledged_in_inboxes(self, thread: int) -> list[int]:
        query = """SELECT id FROM events WHERE thread = ? AND acknowledged_at IS NULL
            AND EXISTS (SELECT 1 FROM inbox WHERE event_id = events.id AND awaits > 0)
            ORDER BY id DESC LIMIT 100"""
        return self._sql.column(query, thread)

    def has_deliveries_on(self, thread: int, channels: Collection[str]) -> bool:
        query = f"""SELECT 1 FROM deliveries WHERE thread = ? AND +channel IN {marks(channels)}
            AND +status != 'skipped' LIMIT 1"""
        return bool(self._sql.value(query, thread, *channels))

    def in_a_digest_with(self, thread: int, limit: int) -> list[int]:
        """Return the threads that have shared a digest with this one."""
        query = """SELECT DISTINCT thread FROM deliveries WHERE +thread IS NOT NULL
            AND digest_id IN (SELECT digest_id FROM deliveries
                              WHERE thread = ? AND +digest_id IS NOT NULL LIMIT 20) LIMIT ?"""
        return self._sql.column(query, thread, limit)

    def parties(self, thread: int, start: str, limit: int) -> list[tuple[str, str]]:
        """Return each person from `start` on with each channel on which they are in the thread.

        The empty name stands for a channel's own addresses.
        """
        some = f"SELECT DISTINCT recipient, channel FROM {{}} WHERE {_IS_PARTY} AND recipient >= ?2"
        sources = (
            f"{some.format('deliveries')} AND thread = ?1",
            f"{some.format(_BEFORE_THE_THREAD)} AND thread IS NULL",
        )
        found = {
            (recipient, channel)
            for source in sources
            for recipient, channel in self._sql.rows(
                f"{source} ORDER BY 1, 2 LIMIT ?3", thread, start, limit
            )
        }
        return sorted(found)[:limit]

    def told(self, thread: int, limit: int) -> list[tuple[str, str]]:
        """Return the people, or own addresses, whom a message has reached, with its channel."""
        query = f"""SELECT DISTINCT d.recipient, d.channel {AS_SHOWN} AND d.thread = ?
            AND {_HAS_ARRIVED} ORDER BY 1, 2 LIMIT ?"""
        return self._sql.rows(query, thread, limit)

    def was_muted(self, thread: int, since: float) -> bool:
        query = """SELECT 1 FROM deliveries
            WHERE thread = ? AND reason = 'muted' AND finished_at >= ? LIMIT 1"""
        return bool(self._sql.value(query, thread, since))

    def latest_at(self, thread: int, like: Delivery, limit: int) -> list[Delivery]:
        """Return the thread's other deliveries to this one's destination, newest first."""
        return self._at(thread, like, "TRUE", limit)

    def last_arrived(self, thread: int, like: Delivery) -> Delivery | None:
        return next(iter(self._at(thread, like, _HAS_ARRIVED, 1)), None)

    def first_arrived(self, thread: int, like: Delivery) -> Delivery | None:
        """Return the first that arrived by itself, not in a digest."""
        alone = f"{_HAS_ARRIVED} AND d.digest_id IS NULL"
        return next(iter(self._at(thread, like, alone, 1, newest_first=False)), None)

    def _at(
        self, thread: int, like: Delivery, condition: str, limit: int, *, newest_first: bool = True
    ) -> list[Delivery]:
        # A person has one address on a channel, even if it changes, but may have many devices.
        is_one_of_several = not like.recipient or (like.address or "").startswith(DEVICE_PREFIX)
        address = like.address if is_one_of_several else None
        destination, values = where(
            {
                "d.recipient = ?": like.recipient,
                "d.channel = ?": like.channel,
                "+d.id != ?": like.id,
            }
            | {"d.address = ?": address}
        )
        whose = " AND d.recipient != '' AND d.tenant = ?" if like.recipient else ""
        sources: list[tuple[str, Collection[object]]] = [
            ("d.thread = ?", [thread]),
            (f"d.event_id = ? AND d.thread IS NULL{whose}", [thread, *[like.tenant] * bool(whose)]),
        ]
        found: list[Delivery] = []
        for source, own in sources if newest_first else reversed(sources):
            if len(found) < limit:
                query = f"""{SELECT_SHOWN} AND {source} AND {destination} AND {condition}
                    ORDER BY d.id {"DESC" if newest_first else "ASC"} LIMIT ?"""
                found += read(self._sql.rows(query, *own, *values, limit - len(found)))
        return found
