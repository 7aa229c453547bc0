"""Decides which of an event's drafts wait, and until when."""

from collections.abc import Collection

from daemon.catalog.types import NotificationType
from daemon.model.delivery import INBOX, Delivery, Hold, Reason, Status
from daemon.model.event import Event
from daemon.queue.endings import end
from daemon.routing.audience import Addressees
from daemon.store import Transaction
from daemon.store.holds import Held

# Events of one burst settle moments apart. The first waits this share of its debounce for the rest.
_DIGEST_PATIENCE = 0.5


def hold_back(
    event: Event, declared: NotificationType | None, drafts: Collection[Delivery], now: float
) -> list[Held]:
    """Marks the drafts that wait as `HELD`, and returns them with their holds."""
    start = max(event.send_at or 0, event.created_at)
    if declared and (debounce := declared.definition.debounce):
        reason = Reason.DEBOUNCE
        latest = start + declared.longest_debounce
        key = f"category:{declared.category.key}"
        hold = Hold(start + debounce, latest, key, debounce * _DIGEST_PATIENCE)
    elif start > now:
        reason, hold = Reason.SCHEDULE, Hold(start, start)
    else:
        return []
    # An inbox lists its rows one by one, so it needs no digest.
    alone = Hold(hold.release_at, hold.latest)
    held = []
    for draft in drafts:
        if draft.status is Status.QUEUED:
            draft.status, draft.reason = Status.HELD, reason
            held.append((draft, alone if draft.channel == INBOX else hold))
    return held


def replace_earlier(tx: Transaction, event: Event, held: list[Held], now: float) -> list[Held]:
    """A debounced event takes the place of those like it, and inherits how long they may wait."""
    debounced = [draft for draft, _ in held if draft.reason is Reason.DEBOUNCE]
    if not (debounced and event.subject and event.type):
        return held
    addressees = Addressees(debounced)
    earlier = [
        (delivery, hold)
        for delivery, hold in tx.holds.about(
            event.tenant, event.subject.key, event.type, addressees.recipients
        )
        if delivery.reason is Reason.DEBOUNCE
        and delivery.event_id != event.id
        and delivery in addressees
    ]
    replaced = [delivery for delivery, _ in earlier]
    end(tx, replaced, Status.CANCELLED, Reason.REPLACED, now, f"by event {event.id}")
    limits = {delivery.recipient: hold.latest for delivery, hold in earlier}

    def limited(delivery: Delivery, hold: Hold) -> Held:
        latest = max(
            min(hold.latest, limits.get(delivery.recipient, hold.latest)), event.send_at or 0
        )
        return delivery, hold._replace(release_at=min(hold.release_at, latest), latest=latest)

    return [limited(*each) for each in held]
