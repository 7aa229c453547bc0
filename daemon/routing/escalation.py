"""Escalation: takes each step when it is due, unless the event has been acknowledged."""

import math
from collections.abc import Iterable

from daemon.catalog.signing import Purpose, Signer
from daemon.model.bus import ESCALATIONS
from daemon.model.clock import Clock
from daemon.model.delivery import Delivery, Reason
from daemon.model.escalation import StepState
from daemon.model.event import Event
from daemon.queue import lifecycle
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction

_STEP = 100
# The steps of a storm's events fall due together. They wait up to twice this to go as one digest.
_DIGEST_WINDOW = 5


class Escalator(Worker):
    """Hands each step that is due to the expander, since its audience may be of any size."""

    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__("escalation", clock, store.bus, ESCALATIONS)
        self._store = store

    async def step(self) -> float:
        next_due = await self._store.write(self._take_due_steps)
        return math.inf if next_due is None else next_due - self._clock.now()

    def _take_due_steps(self, tx: Transaction) -> float | None:
        now = self._clock.now()
        steps, gathered_at = (
            tx.escalations.due(now, _STEP),
            (now // _DIGEST_WINDOW + 2) * _DIGEST_WINDOW,
        )
        events = tx.events.get_many({step.event_id for step in steps})
        for step in steps:
            if tx.escalations.end(step.event_id, StepState.TAKEN, [step.number]):
                targets = [target._replace(storm_ends_at=gathered_at) for target in step.targets]
                tx.expansions.add(events[step.event_id], targets, step=step.number)
        return tx.escalations.next_due()


def acknowledge(tx: Transaction, event: Event, by: str, now: float) -> None:
    """Record an acknowledgement, and stop its steps, also those that are queued already."""
    if not tx.escalations.acknowledge(event.id, by, now):
        return
    if numbers := [s.number for s in tx.escalations.of_event(event.id) if not s.if_unread]:
        tx.escalations.end(event.id, StepState.ACKNOWLEDGED, numbers)
        tx.expansions.stop(event.id, numbers)
        unsent = tx.deliveries.unsent_of_event(event.id, numbers)
        lifecycle.withdraw(tx, unsent, Reason.ACKNOWLEDGED, now)


def resolve_ack_code(
    tx: Transaction, signer: Signer, code: str
) -> tuple[Delivery, list[Event]] | None:
    """Return the delivery that a code came in, and its events that want an acknowledgement."""
    ids = signer.verify(Purpose.ACKNOWLEDGE, code) or ()
    for delivery in tx.deliveries.get_many(list(map(int, ids))):
        parts = tx.deliveries.parts_of(delivery)
        events = tx.events.get_many({part.event_id for part in parts}).values()
        return delivery, [event for event in events if event.wants_acknowledgement]
    return None


def acknowledge_from(
    tx: Transaction, delivery: Delivery, events: Iterable[Event], now: float
) -> None:
    """Acknowledge events in the name of a delivery's person, for whom they count as read."""
    for event in events:
        acknowledge(tx, event, delivery.recipient or f"channel {delivery.channel}", now)
        tx.inbox.mark_event_read(event.tenant, delivery.recipient, event.id, now)
