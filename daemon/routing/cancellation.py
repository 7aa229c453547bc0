"""Cancelling events on request."""

from collections.abc import Iterable

from daemon.model.delivery import Reason
from daemon.model.escalation import StepState
from daemon.model.event import Subject
from daemon.queue import lifecycle
from daemon.store import Transaction
from daemon.store.events import EventFilter


def cancel(
    tx: Transaction, scope: EventFilter, ids: Iterable[int], subjects: Iterable[Subject], now: float
) -> int:
    """Cancel the events that are within `scope`, and count the deliveries and steps stopped."""
    event_ids = set(ids)
    for subject in subjects:
        assert scope.tenant is not None
        tx.withdrawals.add(scope.tenant, subject.key, tx.new_id())
        event_ids.update(tx.deliveries.events_pending_about(scope.tenant, subject.key))
        event_ids.update(tx.escalations.events_about(scope.tenant, subject.key))
        event_ids.update(tx.expansions.events_about(scope.tenant, subject.key))
    stopped = 0
    for event_id in sorted(event_ids):
        if found := tx.events.in_history(event_id, scope):
            tx.withdrawals.add(found.event.tenant, event_id, tx.new_id())
            if tx.expansions.stop(event_id):
                tx.events.note(event_id, "It was cancelled before all its audience was reached.")
            stopped += tx.escalations.end(event_id, StepState.CANCELLED)
            unsent = tx.deliveries.unsent_of_event(event_id)
            stopped += len(lifecycle.withdraw(tx, unsent, Reason.REQUESTED, now))
    return stopped
