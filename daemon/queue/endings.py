"""Writes the feedback for deliveries that have ended."""

from collections.abc import Iterable
from typing import Any

from daemon.model.delivery import Delivery, Reason, Status
from daemon.model.feedback import Feedback, FeedbackKind
from daemon.queue.transitions import Cause, Change
from daemon.store import Transaction

_KINDS = {
    Cause.ACCEPT: FeedbackKind.DELIVERED,
    Cause.STORE: FeedbackKind.DELIVERED,
    Cause.BOUNCE: FeedbackKind.BOUNCED,
    **dict.fromkeys([Cause.OVERFLOW, Cause.DROP, Cause.GIVE_UP, Cause.FAIL], FeedbackKind.FAILED),
    **dict.fromkeys([Cause.BREAK, Cause.REFUSE, Cause.RESTORE], FeedbackKind.FAILED),
}
# These are no choice about this message, and the application may want to send it another way.
_SKIPS_THAT_FAIL = (
    Reason.UNKNOWN_RECIPIENT,
    Reason.INVALID_ADDRESS,
    Reason.ADDRESS_OFF,
    Reason.CHANNEL_REMOVED,
    Reason.CHANNEL_DISABLED,
    Reason.WIPED,
)


def log_endings(tx: Transaction, changes: Iterable[Change], now: float) -> None:
    """Log each of these changes that the application hears of: a digest's once for each event."""
    entries = []
    for change in changes:
        kind, whole = _KINDS.get(change.cause), change.delivery
        if kind is None or (
            whole.status is Status.SKIPPED and whole.reason not in _SKIPS_THAT_FAIL
        ):
            continue
        where = (whole.channel, whole.address, _facts(whole))
        entries += [
            Feedback(part.tenant, kind, now, part.recipient, part.event_id, part.id, *where)
            for part in tx.deliveries.parts_of(whole)
        ]
    if entries:
        tx.feedback.add(entries)


def _facts(delivery: Delivery) -> dict[str, Any] | None:
    if delivery.status is Status.SENT:
        return None
    return {"status": delivery.status, "reason": delivery.reason, "detail": delivery.detail}
