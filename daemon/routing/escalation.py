"""Escalation: takes each step when it is due, unless the event has been acknowledged."""

import math
from collections.abc import Collection, Iterable

from daemon.catalog.signing import Purpose, Signer
from daemon.model.bus import ESCALATIONS
from daemon.model.clock import Clock
from daemon.model.delivery import Delivery, Reason, Status
from daemon.model.escalation import StepState
from daemon.model.event import Event
from daemon.queue.lifecycle import withdraw
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction

_STEP = 100
# The steps of a storm's events fall due together. They wait up to twice this to go as one digest.
_GATHERING = 5
_SILENCED = {Status.CANCELLED, Status.SKIPPED}


class Escalator(Worker):
    """It only hands a step to the expander, since a step's audience may be of any size."""

    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__("escalation", clock, store.bus, ESCALATIONS)
        self._store = store

    async def step(self) -> float:
        next_due = await self._store.write(self._take_due_steps)
        return math.inf if next_due is None else next_due - self._clock.now()

    def _take_due_steps(self, tx: Transaction) -> float | None:
        now = self._clock.now()
        steps, gathered_at = tx.escalations.due(now, _STEP), (now // _GATHERING + 2) * _GATHERING
        events = tx.events.get_many({step.event_id for step in steps})
        for step in steps:
            statuses = tx.deliveries.counts(step.event_id).keys()
            # A later event has replaced it for everyone, and has steps of its own.
            if Status.CANCELLED in statuses and statuses <= _SILENCED:
                tx.escalations.end(step.event_id, StepState.CANCELLED)
            elif tx.escalations.end(step.event_id, StepState.TAKEN, [step.number]):
                targets = [target._replace(storm_ends_at=gathered_at) for target in step.targets]
                tx.expansions.add(events[step.event_id], targets, step=step.number)
        return tx.escalations.next_due()


def acknowledge(tx: Transaction, event: Event, by: str, now: float) -> None:
    """Stop the steps that wait for this, also those that have not left our queues yet."""
    if not tx.escalations.acknowledge(event.id, by, now):
        return
    if numbers := [s.number for s in tx.escalations.of_event(event.id) if not s.if_unread]:
        tx.escalations.end(event.id, StepState.ACKNOWLEDGED, numbers)
        tx.expansions.stop(event.id, numbers)
        pending = (d for d in tx.deliveries.pending_of_event(event.id) if d.step in numbers)
        withdraw(tx, pending, Reason.ACKNOWLEDGED, now)


def resolve_ack_code(
    tx: Transaction, signer: Signer, code: str
) -> tuple[Delivery, list[Event]] | None:
    """The delivery that a link or button came in, and those of its events that ask for one."""
    ids = signer.verify(Purpose.ACKNOWLEDGE, code) or ()
    for delivery in tx.deliveries.get_many(list(map(int, ids))):
        parts = tx.deliveries.members_of(delivery.id) if delivery.is_digest else [delivery]
        events = tx.events.get_many({part.event_id for part in parts}).values()
        return delivery, [event for event in events if event.wants_acknowledgement]
    return None


def acknowledge_from(
    tx: Transaction, delivery: Delivery, events: Iterable[Event], now: float
) -> None:
    for event in events:
        acknowledge(tx, event, delivery.recipient or f"channel {delivery.channel}", now)
        tx.inbox.mark_event_read(event.tenant, delivery.recipient, event.id, now)


def skip_if_read(
    tx: Transaction, event_id: int, deliveries: Collection[Delivery], now: float
) -> None:
    """For the steps that go only to those who have not read the event in their inbox."""
    going = [d for d in deliveries if d.step and d.status is Status.QUEUED]
    if not going:
        return
    steps = {step.number for step in tx.escalations.of_event(event_id) if step.if_unread}
    readers = tx.inbox.readers(event_id, {d.recipient for d in going}) if steps else ()
    for delivery in going:
        if delivery.step in steps and delivery.recipient in readers:
            delivery.end(Status.SKIPPED, Reason.ALREADY_READ, now)


def skip_if_replaced(
    tx: Transaction, event: Event, drafts: Collection[Delivery], now: float
) -> None:
    """A step must not tell someone of an event that a later one has replaced for them."""
    going = [draft for draft in drafts if draft.recipient and draft.status is Status.QUEUED]
    if going and event.subject:
        people = tx.deliveries.replaced_for(event.tenant, event.id, {d.recipient for d in going})
        for draft in going:
            if draft.recipient in people:
                draft.end(Status.CANCELLED, Reason.REPLACED, now)
