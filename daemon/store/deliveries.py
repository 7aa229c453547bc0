"""Deliveries: the record of what went where. What is pending also has a queue or hold row."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pydantic_core import from_json

from daemon.model.bus import FALLBACKS
from daemon.model.delivery import Attempt, Delivery, Reason, Status
from daemon.store.sql import Tables, dump, marks

_NAMES = """id tenant event_id channel recipient address status reason detail step is_digest via
    subject digest_id may_have_arrived progress attempts finished_at fallback_from fallback_due"""
COLUMNS = ", ".join(f"d.{name}" for name in _NAMES.split())
_INSERT = f"INSERT INTO deliveries ({', '.join(_NAMES.split())}) VALUES {{}}"
_SELECT = f"SELECT {COLUMNS} FROM deliveries d"

# How history sees a delivery: as its digest if it is part of one, and sending while claimed.
_AS_SHOWN = """FROM deliveries d JOIN deliveries shown ON shown.id = coalesce(d.digest_id, d.id)
    LEFT JOIN queue q ON q.delivery_id = shown.id WHERE d.is_digest = 0"""
_SHOWN_STATUS = "CASE WHEN q.claim IS NULL THEN shown.status ELSE 'sending' END"
_SELECT_SHOWN = f"""SELECT d.id, d.tenant, d.event_id, d.channel, d.recipient, shown.address,
    {_SHOWN_STATUS}, shown.reason, shown.detail, d.step, d.is_digest, d.via, d.subject, d.digest_id,
    shown.may_have_arrived, shown.progress, shown.attempts, shown.finished_at, d.fallback_from
    {_AS_SHOWN}"""


class Deliveries(Tables):
    def save(self, deliveries: Collection[Delivery]) -> None:
        """Write them as they now are. One whose id is 0 is new, and is given its id."""
        new = [delivery for delivery in deliveries if not delivery.id]
        if len(new) < len(deliveries):
            self._sql.run_many(
                """UPDATE deliveries SET address = ?, status = ?, reason = ?, detail = ?,
                   digest_id = ?, may_have_arrived = ?, progress = ?, attempts = ?, finished_at = ?,
                   fallback_due = ? WHERE id = ?""",
                [_changing_values(delivery) for delivery in deliveries if delivery.id],
            )
        if new:
            for delivery_id, delivery in enumerate(new, self._sql.ids.take(len(new))):
                delivery.id = delivery_id
            self._sql.insert(_INSERT, list(map(_values, new)))
        if any(delivery.status is Status.DEAD for delivery in deliveries):
            self._sql.announce(FALLBACKS)

    def get_many(self, ids: Collection[int]) -> list[Delivery]:
        return read(self._sql.rows(f"{_SELECT} WHERE id IN {marks(ids)} ORDER BY id", *ids))

    def members_of(self, digest_id: int) -> list[Delivery]:
        return read(self._sql.rows(f"{_SELECT} WHERE digest_id = ? ORDER BY event_id", digest_id))

    def has_reached(self, tenant: str, recipient: str, event_id: int) -> bool:
        query = """SELECT 1 FROM deliveries WHERE tenant = ? AND recipient = ? AND recipient != ''
            AND event_id = ? AND status != 'skipped' LIMIT 1"""
        # An inbox row outlasts its delivery in history.
        row = "SELECT 1 FROM inbox WHERE tenant = ? AND recipient = ? AND event_id = ?"
        return any(self._sql.value(each, tenant, recipient, event_id) for each in (query, row))

    def addresses_used(
        self, event_id: int, step: int, channel: str, addresses: Collection[str]
    ) -> list[str]:
        return self._sql.column(
            f"""SELECT address FROM deliveries WHERE event_id = ? AND channel = ?
                AND address IN {marks(addresses)} AND step = ? AND is_digest = 0""",
            event_id,
            channel,
            *addresses,
            step,
        )

    def replaced_for(self, tenant: str, event_id: int, among: Collection[str]) -> set[str]:
        """The people for whom a later event has taken this one's place."""
        query = f"""SELECT recipient FROM deliveries WHERE tenant = ? AND recipient != ''
            AND recipient IN {marks(among)} AND event_id = ? AND reason = 'replaced'"""
        return set(self._sql.column(query, tenant, *among, event_id))

    def hold_ends(self, ids: Collection[int]) -> dict[int, float]:
        query = f"SELECT delivery_id, release_at FROM holds WHERE delivery_id IN {marks(ids)}"
        return dict(self._sql.rows(query, *ids)) if ids else {}

    def of_event(self, event_id: int, after: int, limit: int) -> list[Delivery]:
        """As history shows them, like the three methods below."""
        query = f"{_SELECT_SHOWN} AND d.event_id = ? AND +d.id > ? ORDER BY +d.id LIMIT ?"
        return read(self._sql.rows(query, event_id, after, limit))

    def pending_of_event(self, event_id: int) -> list[Delivery]:
        query = f"{_SELECT_SHOWN} AND d.event_id = ? AND shown.status IN ('held', 'queued')"
        return read(self._sql.rows(query, event_id))

    def about(
        self, tenant: str, subject: str, recipients: Collection[str], *, failed_too: bool = False
    ) -> list[Delivery]:
        """Those to these people that have arrived, may have, or are pending."""
        alive = "AND (shown.status IN ('held', 'queued', 'sent') OR shown.may_have_arrived = 1)"
        query = f"""{_SELECT_SHOWN} AND d.tenant = ? AND d.subject = ?
            AND d.recipient IN {marks(recipients)} {"" if failed_too else alive}"""
        return read(self._sql.rows(query, tenant, subject, *recipients))

    def counts(self, event_id: int) -> dict[str, int]:
        query = f"SELECT {_SHOWN_STATUS}, count(*) {_AS_SHOWN} AND d.event_id = ? GROUP BY 1"
        return dict(self._sql.rows(query, event_id))

    def events_pending_about(self, tenant: str, subject: str) -> list[int]:
        return self._sql.column(
            f"""SELECT DISTINCT d.event_id {_AS_SHOWN} AND d.tenant = ? AND d.subject = ?
                AND shown.status IN ('held', 'queued')""",
            tenant,
            subject,
        )

    def counts_by_status(self) -> dict[str, dict[str, int]]:
        """By channel and status. `dead` counts only what can still be replayed."""
        counts_by_status: dict[str, dict[str, int]] = {}
        for channel, status, total in self._sql.rows(
            "SELECT * FROM delivery_counts WHERE total > 0"
        ):
            counts_by_status.setdefault(channel, {})[status] = total
        return counts_by_status


def read(rows: Iterable[Sequence[Any]]) -> list[Delivery]:
    """Deliveries from rows that start with `COLUMNS`."""
    return [
        Delivery(
            row[0],
            row[1],
            row[2],
            row[3],
            row[4],
            row[5],
            Status(row[6]),
            Reason(row[7]) if row[7] else None,
            row[8],
            row[9],
            bool(row[10]),
            tuple(from_json(row[11])) if row[11] else (),
            row[12],
            row[13],
            bool(row[14]),
            row[15],
            [Attempt(*attempt) for attempt in from_json(row[16])] if row[16] else [],
            row[17],
            row[18],
        )
        for row in rows
    ]


def _values(d: Delivery) -> tuple[object, ...]:
    return (
        *(d.id, d.tenant, d.event_id, d.channel, d.recipient, d.address),
        *(str(d.status), d.reason and str(d.reason), d.detail, d.step, int(d.is_digest)),
        *(
            dump(d.via) if d.via else None,
            d.subject,
            d.digest_id,
            int(d.may_have_arrived),
            d.progress,
        ),
        *(dump(d.attempts) if d.attempts else None, d.finished_at, d.fallback_from),
        int(d.status is Status.DEAD),
    )


def _changing_values(d: Delivery) -> tuple[object, ...]:
    return (
        *(d.address, str(d.status), d.reason and str(d.reason), d.detail, d.digest_id),
        *(
            int(d.may_have_arrived),
            d.progress,
            dump(d.attempts) if d.attempts else None,
            d.finished_at,
        ),
        *(int(d.status is Status.DEAD), d.id),
    )
