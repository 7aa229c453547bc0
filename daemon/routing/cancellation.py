"""Taking back what has not gone out yet."""

from collections.abc import Collection, Iterable

from daemon.model.delivery import Delivery, Reason, Status
from daemon.model.escalation import StepState
from daemon.model.event import Event, Subject
from daemon.queue.lifecycle import withdraw
from daemon.routing.audience import Addressees
from daemon.store import Transaction
from daemon.store.events import EventFilter


def apply_cancels(
    tx: Transaction,
    event: Event,
    types: Collection[str],
    people: Iterable[str],
    drafts: Collection[Delivery],
    now: float,
) -> None:
    """Withdraw what `event` cancels, and skip its drafts where nobody heard of the subject."""
    if event.subject is None:
        return
    addressees = Addressees(drafts, people)
    earlier = tx.deliveries.about(event.tenant, event.subject.key, addressees.recipients)
    pending = [
        d for d in earlier if d.status.is_pending and d.event_id != event.id and d in addressees
    ]
    events = tx.events.get_many({delivery.event_id for delivery in pending})
    _stop_escalations(tx, event, event.subject.key, types, addressees)
    # Taken first: a withdrawal changes the status.
    told = {
        _whom(d) for d in earlier if d.may_have_arrived or d.status in (Status.SENT, Status.SENDING)
    }
    cancelled = (delivery for delivery in pending if events[delivery.event_id].type in types)
    stopped = withdraw(tx, cancelled, Reason.WITHDRAWN, now, f"by event {event.id}")
    untold = set(map(_whom, stopped)) - told
    for draft in drafts:
        if draft.status is Status.QUEUED and _whom(draft) in untold:
            draft.end(Status.SKIPPED, Reason.SUPPRESSED, now)


def _stop_escalations(
    tx: Transaction, event: Event, subject: str, types: Collection[str], addressees: Addressees
) -> None:
    """Also of an event that never got through, which is when an escalation is likeliest to run."""
    if escalating := set(tx.escalations.events_about(event.tenant, subject)) - {event.id}:
        theirs = tx.deliveries.about(event.tenant, subject, addressees.recipients, failed_too=True)
        escalating &= {delivery.event_id for delivery in theirs if delivery in addressees}
        for earlier in tx.events.get_many(escalating).values():
            if earlier.type in types:
                tx.escalations.end(earlier.id, StepState.CANCELLED)


def _whom(delivery: Delivery) -> tuple[str, str]:
    return delivery.recipient, delivery.channel


def cancel(
    tx: Transaction, scope: EventFilter, ids: Iterable[int], subjects: Iterable[Subject], now: float
) -> int:
    """Cancel those of these events that are within `scope`. Counts the deliveries and steps."""
    event_ids = set(ids)
    for subject in subjects:
        assert scope.tenant is not None
        event_ids.update(tx.deliveries.events_pending_about(scope.tenant, subject.key))
        event_ids.update(tx.escalations.events_about(scope.tenant, subject.key))
        event_ids.update(tx.expansions.events_about(scope.tenant, subject.key))
    stopped = 0
    for event_id in sorted(event_ids):
        if tx.events.in_history(event_id, scope):
            if tx.expansions.stop(event_id):
                tx.events.note(event_id, "It was cancelled before all its audience was reached.")
            stopped += tx.escalations.end(event_id, StepState.CANCELLED)
            pending = tx.deliveries.pending_of_event(event_id)
            stopped += len(withdraw(tx, pending, Reason.REQUESTED, now))
    return stopped
