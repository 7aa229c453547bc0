"""Deliveries: the record of what went where. What is pending also has a queue or hold row."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from pydantic_core import from_json

from daemon.model.bare_address import BARE_NAMES
from daemon.model.delivery import INBOX, Attempt, Delivery, Reason, Status, Tone
from daemon.store.sql import Tables, dump, marks

T = TypeVar("T")

_REASONS = {reason.value: reason for reason in Reason}
_STATUSES = {status.value: status for status in Status}
_RECENT = 500
_FIXED = (
    *("id", "tenant", "event_id", "channel", "recipient"),
    *("step", "is_digest", "via", "subject", "fallback_from"),
)
# A member of a digest is shown with the digest's values of these.
_SHARED = (
    *("address", "status", "reason", "detail"),
    *("may_have_arrived", "progress", "attempts", "finished_at"),
    *("language", "text_id", "provider_id"),
)
_CHANGING = (*_SHARED, "digest_id", "time_left")
_LATER = ("moved_from", "thread", "tone")
COLUMNS = ", ".join(f"d.{name}" for name in (*_FIXED, *_CHANGING, *_LATER))
_SELECT = f"SELECT {COLUMNS} FROM deliveries d"
_INSERT = f"""INSERT INTO deliveries ({", ".join(_FIXED)}, address, status, reason, detail,
    finished_at, time_left, fallback_due, may_have_arrived, text_id, thread, tone, left_out)
    VALUES {{}}"""
_UPDATE = f"""UPDATE deliveries SET {", ".join(f"{name} = ?" for name in _CHANGING)},
    fallback_due = ?, warned_at = NULL WHERE id = ?"""

# How history sees a delivery: as its digest if it is part of one, and sending while claimed.
_JOINED = """FROM deliveries d JOIN deliveries shown ON shown.id = coalesce(d.digest_id, d.id)
    LEFT JOIN queue q ON q.delivery_id = shown.id"""
AS_SHOWN = f"{_JOINED} WHERE d.is_digest = 0"
SHOWN_STATUS = "CASE WHEN q.claim IS NULL THEN shown.status ELSE 'sending' END"
_SHOWN = ", ".join(SHOWN_STATUS if name == "status" else f"shown.{name}" for name in _SHARED)
SELECT_SHOWN = f"""SELECT {", ".join(f"d.{name}" for name in _FIXED)}, {_SHOWN},
    d.digest_id, d.time_left, d.moved_from, d.thread, d.tone {AS_SHOWN}"""
_MAY_STILL_GO = "shown.status IN ('held', 'queued', 'dead', 'dropped') AND shown.purged = 0"


class StoredState(NamedTuple):
    """What the store says of a delivery, or of its digest if it is part of one."""

    status: Status
    is_member: bool
    claim: int | None
    withdrawn: Reason | None
    """Why it was withdrawn during the send that is running."""


class Deliveries(Tables):
    """Only `daemon.queue.lifecycle` calls `insert`, `update` and `move`."""

    def insert(self, deliveries: Collection[tuple[Delivery, bool]]) -> None:
        """Store new deliveries, each with whether its fallback is due. Gives ids where needed."""
        next_id, rows = self._sql.ids.take(len(deliveries)), []
        for number, (d, is_due) in enumerate(deliveries, next_id):
            d.id = d.id or number
            rows.append(_as_new_row(d, is_due))
        self._sql.insert(_INSERT, rows)

    def update(self, deliveries: Iterable[tuple[Delivery, bool]]) -> None:
        """Write stored deliveries as they now are, each with whether its fallback is due."""
        self._sql.run_many(_UPDATE, [(*_changing(d), int(due), d.id) for d, due in deliveries])

    def move(self, deliveries: Iterable[Delivery]) -> None:
        """Write the channel that each of these now has."""
        statement = "UPDATE deliveries SET channel = ?, moved_from = ? WHERE id = ?"
        self._sql.run_many(statement, [(d.channel, d.moved_from, d.id) for d in deliveries])

    def states(self, ids: Collection[int]) -> dict[int, StoredState]:
        """Return the state of each. Those that were erased or purged are left out."""
        query = f"""SELECT d.id, {SHOWN_STATUS}, d.digest_id, q.claim, q.withdrawn {_JOINED}
            WHERE shown.purged = 0 AND d.id IN {{}}"""
        return {
            number: StoredState(_STATUSES[status], bool(digest), claim, why and Reason(why))
            for number, status, digest, claim, why in self._sql.rows_in(query, ids)
        }

    def get_many(self, ids: Collection[int]) -> list[Delivery]:
        return read(self._sql.rows_in(f"{_SELECT} WHERE id IN {{}} ORDER BY id", sorted(ids)))

    def members_of(self, digest_id: int) -> list[Delivery]:
        query = f"{_SELECT} WHERE digest_id = ? ORDER BY event_id, id"
        return read(self._sql.rows(query, digest_id))

    def has_members(self, digest_id: int) -> bool:
        query = "SELECT 1 FROM deliveries WHERE digest_id = ? LIMIT 1"
        return bool(self._sql.value(query, digest_id))

    def parts_of(self, delivery: Delivery) -> list[Delivery]:
        """Return a digest's members, and any other delivery by itself."""
        return self.members_of(delivery.id) if delivery.is_digest else [delivery]

    def mark_members(self, ids: Iterable[int], reason: Reason) -> None:
        """Note why members of a digest that is being sent are to leave it, should that fail."""
        statement = "UPDATE deliveries SET reason = ? WHERE id = ? AND digest_id IS NOT NULL"
        self._sql.run_many(statement, [(reason.value, number) for number in ids])

    def save_attempts(self, delivery: Delivery) -> None:
        statement = "UPDATE deliveries SET attempts = ? WHERE id = ?"
        self._sql.run(statement, dump(delivery.attempts), delivery.id)

    def set_via(self, delivery_id: int, via: Sequence[str]) -> None:
        statement = "UPDATE deliveries SET via = ? WHERE id = ?"
        self._sql.run(statement, dump(via) if via else None, delivery_id)

    def forget_progress(self, delivery_id: int) -> None:
        self._sql.run("UPDATE deliveries SET progress = NULL WHERE id = ?", delivery_id)

    def is_withdrawn(self, event_id: int) -> bool:
        """Return whether the event was taken back for somebody, and is going to nobody."""
        of_event = "SELECT 1 FROM deliveries WHERE event_id = ?1 AND is_digest = 0"
        query = f"""SELECT 1
            WHERE NOT EXISTS ({of_event} AND status NOT IN ('cancelled', 'skipped'))
            AND EXISTS ({of_event} AND reason IN ('requested', 'withdrawn', 'replaced'))"""
        return bool(self._sql.value(query, event_id))

    def has_reached(self, tenant: str, recipient: str, event_id: int) -> bool:
        query = """SELECT 1 FROM deliveries WHERE tenant = ? AND recipient = ? AND recipient != ''
            AND event_id = ? AND (status != 'skipped' OR reason = 'shared_address') LIMIT 1"""
        # An inbox row outlasts its delivery in history.
        row = "SELECT 1 FROM inbox WHERE tenant = ? AND recipient = ? AND event_id = ?"
        return any(self._sql.value(each, tenant, recipient, event_id) for each in (query, row))

    def addresses_used(
        self, event_id: int, step: int, channel: str, addresses: Collection[str]
    ) -> set[str]:
        """Return those of the addresses that this step of the event has a delivery to."""
        query = """SELECT address FROM deliveries WHERE event_id = ? AND channel = ? AND step = ?
            AND is_digest = 0 AND status != 'skipped' AND address IN {}"""
        return {row[0] for row in self._sql.rows_in(query, addresses, event_id, channel, step)}

    def sharing_address(self, delivery: Delivery, address: str) -> list[Delivery]:
        """Return the deliveries that were skipped because this one went to the address."""
        query = f"""{_SELECT} WHERE event_id = ? AND channel = ? AND address = ? AND step = ?
            AND +status = 'skipped' AND reason = 'shared_address' AND +id != ? ORDER BY +id"""
        values = (delivery.event_id, delivery.channel, address, delivery.step, delivery.id)
        return read(self._sql.rows(query, *values))

    def replaced_for(self, tenant: str, event_id: int, among: Collection[str]) -> set[str]:
        """Return the people for whom a later event has taken this one's place."""
        query = """SELECT recipient FROM deliveries WHERE tenant = ? AND recipient != ''
            AND event_id = ? AND reason = 'replaced' AND recipient IN {}"""
        return {row[0] for row in self._sql.rows_in(query, among, tenant, event_id)}

    def hold_ends(self, ids: Collection[int]) -> dict[int, float]:
        query = "SELECT delivery_id, release_at FROM holds WHERE delivery_id IN {}"
        return dict(self._sql.rows_in(query, ids))

    def skipped_since(self, since: float, after: int, limit: int) -> tuple[list[Delivery], int]:
        """Return the recent ones among the next skipped deliveries, and a cursor: 0 at the end."""
        query = f"{_SELECT} WHERE status = 'skipped' AND id > ? ORDER BY id LIMIT ?"
        found = read(self._sql.rows(query, after, limit))
        recent = [delivery for delivery in found if (delivery.finished_at or 0) >= since]
        return recent, found[-1].id if len(found) == limit else 0

    def has_other_reason(self, event_id: int, reasons: Collection[Reason]) -> bool:
        """Return whether any of the event's deliveries has none of these reasons."""
        query = f"""SELECT 1 FROM deliveries WHERE event_id = ?
            AND coalesce(reason, '') NOT IN {marks(reasons)} LIMIT 1"""
        return bool(self._sql.value(query, event_id, *map(str, reasons)))

    # The rest shows deliveries as history does.

    def of_person(self, tenant: str, event_id: int, recipient: str) -> list[Delivery]:
        """Return what an event has for one person, or for own addresses if `recipient` is empty."""
        # The first spelling lets the partial index be used.
        whose = "d.recipient != '' AND d.recipient = ?" if recipient else "d.recipient = ?"
        query = f"{SELECT_SHOWN} AND d.tenant = ? AND d.event_id = ? AND {whose}"
        return read(self._sql.rows(query, tenant, event_id, recipient))

    def of_people(self, tenant: str, event_id: int, people: Collection[str]) -> list[Delivery]:
        query = f"""{SELECT_SHOWN} AND d.tenant = ? AND d.event_id = ? AND d.recipient != ''
            AND d.recipient IN {{}}"""
        return read(self._sql.rows_in(query, people, tenant, event_id))

    def last_ended(self, tenant: str, recipient: str, channel: str) -> Delivery | None:
        """Return the last that arrived or died, among a person's recent ones on a channel."""
        query = f"""{_SELECT} WHERE id IN (
                SELECT id FROM deliveries WHERE tenant = ? AND recipient = ? AND recipient != ''
                ORDER BY event_id DESC LIMIT {_RECENT})
            AND +channel = ? AND +status IN ('sent', 'dead')
            ORDER BY finished_at DESC, id DESC LIMIT 1"""
        return next(iter(read(self._sql.rows(query, tenant, recipient, channel))), None)

    def at_addresses(
        self, event_id: int, step: int, channel: str, addresses: Collection[str]
    ) -> list[Delivery]:
        """Return the deliveries that `addresses_used` finds."""
        query = f"""{SELECT_SHOWN} AND d.event_id = ? AND d.channel = ? AND d.step = ?
            AND d.status != 'skipped' AND d.address IN {{}}"""
        return read(self._sql.rows_in(query, addresses, event_id, channel, step))

    def about(self, tenant: str, subject: str, recipients: Collection[str]) -> list[Delivery]:
        """Return these people's deliveries about a subject."""
        query = f"{SELECT_SHOWN} AND d.tenant = ? AND d.subject = ? AND d.recipient IN {{}}"
        return read(self._sql.rows_in(query, recipients, tenant, subject))

    def bare_names_about(self, tenant: str, subject: str, limit: int) -> list[str]:
        query = """SELECT recipient FROM deliveries INDEXED BY deliveries_by_subject
            WHERE tenant = ? AND subject = ? AND recipient >= ? AND recipient < ? LIMIT ?"""
        return self._sql.column(query, tenant, subject, *BARE_NAMES, limit)

    def recipient_at(
        self, tenant: str, subject: str, among: Collection[str], offset: int
    ) -> str | None:
        """Return whose delivery follows so many of these people's about a subject, by their ids."""
        query = f"""SELECT recipient FROM deliveries INDEXED BY deliveries_by_subject
            WHERE tenant = ? AND subject = ? AND recipient IN {marks(among)}
            ORDER BY recipient LIMIT 1 OFFSET ?"""
        name: str | None = self._sql.value(query, tenant, subject, *among, offset)
        return name

    def unsent_of_event(
        self, event_id: int, steps: Collection[int] | None = None, limit: int = 2**62
    ) -> list[int]:
        """Return the ids of those that are pending or can be replayed, of these steps or all."""
        chosen = "" if steps is None else f"AND d.step IN {marks(steps)}"
        query = f"SELECT d.id {AS_SHOWN} AND d.event_id = ? {chosen} AND {_MAY_STILL_GO} LIMIT ?"
        return self._sql.column(query, event_id, *steps or (), limit)

    def counts(self, event_id: int) -> dict[str, int]:
        query = f"SELECT {SHOWN_STATUS}, count(*) {AS_SHOWN} AND d.event_id = ? GROUP BY 1"
        return dict(self._sql.rows(query, event_id))

    def events_pending_about(self, tenant: str, subject: str) -> list[int]:
        """Return the events about a subject with a delivery that is pending or can be replayed."""
        query = f"""SELECT DISTINCT d.event_id {AS_SHOWN} AND d.tenant = ? AND d.subject = ?
            AND {_MAY_STILL_GO}"""
        return self._sql.column(query, tenant, subject)

    def oldest_waiting_events(self, limit: int) -> list[int]:
        """Return the events with a delivery that is queued or held, other than for the inbox."""
        query = f"""SELECT event_id FROM queue UNION
            SELECT event_id FROM holds h CROSS JOIN deliveries d ON d.id = h.delivery_id
            WHERE d.channel != '{INBOX}' ORDER BY 1 LIMIT ?"""
        return self._sql.column(query, limit)

    def counts_by_status(self) -> dict[str, dict[str, int]]:
        """Return the totals by channel and status. Purged dead letters are not counted."""
        counts: dict[str, dict[str, int]] = {}
        rows = self._sql.rows("SELECT channel, status, total FROM delivery_counts WHERE total > 0")
        for channel, status, total in rows:
            counts.setdefault(channel, {})[status] = total
        return counts


def read(rows: Iterable[Sequence[Any]]) -> list[Delivery]:
    """Build deliveries from rows that start with `COLUMNS`."""
    return [
        Delivery(
            id=row[0],
            tenant=row[1],
            event_id=row[2],
            channel=row[3],
            recipient=row[4],
            step=row[5],
            is_digest=bool(row[6]),
            via=tuple(parse_list(row[7], str)) if row[7] else (),
            subject=row[8],
            fallback_from=row[9],
            address=row[10],
            status=Status(row[11]),
            reason=_REASONS.get(row[12]),
            detail=row[13],
            may_have_arrived=bool(row[14]),
            progress=row[15],
            attempts=parse_list(row[16], lambda each: Attempt(*each)) if row[16] else [],
            finished_at=row[17],
            language=row[18],
            text_id=row[19],
            provider_id=row[20],
            digest_id=row[21],
            time_left=row[22],
            moved_from=row[23],
            thread=row[24],
            tone=None if row[25] is None else Tone(row[25]),
        )
        for row in rows
    ]


def parse_list(stored: str, build: Callable[[Any], T]) -> list[T]:
    """Parse a JSON list. One that cannot be read is empty: the delivery can go without it."""
    try:
        return list(map(build, from_json(stored)))
    except (ValueError, TypeError):
        return []


# fmt: off
def _as_new_row(d: Delivery, fallback_is_due: bool) -> tuple[object, ...]:
    return (
        d.id, d.tenant, d.event_id, d.channel, d.recipient,
        d.step, int(d.is_digest), dump(d.via) if d.via else None, d.subject, d.fallback_from,
        d.address, str(d.status), d.reason and str(d.reason), d.detail,
        d.finished_at, d.time_left, int(fallback_is_due), 0, d.text_id,
        d.thread, None if d.tone is None else int(d.tone), dump(d.left_out) if d.left_out else None,
    )


def _changing(d: Delivery) -> tuple[object, ...]:
    return (
        d.address, str(d.status), d.reason and str(d.reason), d.detail,
        int(d.may_have_arrived), d.progress, dump(d.attempts) if d.attempts else None,
        d.finished_at, d.language, d.text_id, d.provider_id, d.digest_id, d.time_left,
    )
# fmt: on
