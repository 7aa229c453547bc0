"""Escalation: takes each step when it is due, unless the event has been acknowledged."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal

from daemon.catalog.signing import Purpose, Signer
from daemon.model.bus import ESCALATIONS
from daemon.model.clock import Clock
from daemon.model.delivery import Delivery, Reason
from daemon.model.escalation import StepState
from daemon.model.event import Event
from daemon.model.feedback import FeedbackKind, Responder
from daemon.queue import lifecycle
from daemon.queue.worker import Worker
from daemon.routing.updates import head_of
from daemon.store import Store, Transaction

_STEP = 100
_WITHDRAWN_AT_ONCE = 1000
# The steps of a storm's events fall due together. They wait up to twice this to go as one digest.
_DIGEST_WINDOW = 5

AckState = Literal["open", "acknowledged", "resolved", "cancelled"]


class Escalator(Worker):
    """Hands each step that is due to the expander, since its audience may be of any size."""

    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__("escalation", clock, store, ESCALATIONS)

    async def step(self) -> float:
        next_due = await self._write(self._take_due_steps)
        return math.inf if next_due is None else next_due - self._clock.now()

    def _take_due_steps(self, tx: Transaction) -> float | None:
        now = self._clock.now()
        due = [(event, number) for event, number, at in tx.escalations.waiting(_STEP) if at <= now]
        due = due[: tx.events.fitting([event_id for event_id, _ in due])]
        tx.isolate(due, partial(_take, tx, now), partial(_give_up, tx, now))
        return next((due_at for *_, due_at in tx.escalations.waiting(1)), None)


def _take(tx: Transaction, now: float, due: Sequence[tuple[int, int]]) -> None:
    gathered_at = (now // _DIGEST_WINDOW + 2) * _DIGEST_WINDOW
    events = tx.events.get_many({event_id for event_id, _ in due})
    for event_id, number in due:
        step = tx.escalations.get(event_id, number)
        tx.escalations.end(event_id, StepState.TAKEN, [number])
        targets = [target._replace(storm_ends_at=gathered_at) for target in step.targets]
        tx.expansions.add(events[event_id], targets, step=number)


def _give_up(tx: Transaction, now: float, step: tuple[int, int], error: Exception) -> None:
    event_id, number = step
    tx.escalations.end(event_id, StepState.CANCELLED, [number])
    tenant = tx.events.to_show([event_id])[event_id].tenant
    lifecycle.record_unplanned(tx, tenant, event_id, error, now)


def acknowledge(
    tx: Transaction, event: Event, by: Responder, now: float, *, is_answer: bool = False
) -> None:
    """Record an acknowledgement and stop the steps, also those that an update has taken over."""
    head = tx.threads.head(event.thread) if event.thread else None
    # An inbox that an update has passed over still shows an earlier event.
    shown = tx.threads.unacknowledged_in_inboxes(event.thread) if event.thread else []
    for event_id in {event.id, head.id if head else event.id, *shown}:
        if tx.escalations.acknowledge(event_id, by.name, now):
            if event_id == event.id and (event.wants_acknowledgement or not is_answer):
                tx.feedback.add([by.feedback(FeedbackKind.ACKNOWLEDGED, event, now)])
            numbers = [n for n, is_so in tx.escalations.if_unread(event_id).items() if not is_so]
            stop_steps(tx, event_id, numbers, StepState.ACKNOWLEDGED, Reason.ACKNOWLEDGED, now)


def is_called_off(tx: Transaction, event: Event) -> bool:
    """Return whether it was cancelled, by request or by a later event, before anyone took it on."""
    was_cancelled = event.is_cancelled or tx.escalations.were_cancelled(event.id)
    return bool(was_cancelled) and event.acknowledged_at is None


def ack_state_of(tx: Transaction, event: Event) -> AckState:
    """Return whether an event still wants an acknowledgement, going by its whole thread."""
    if is_called_off(tx, event):
        return "cancelled"
    head = head_of(tx, event.thread) if event.thread else None
    if event.acknowledged_at or (head and head.acknowledged_at):
        return "acknowledged"
    return "resolved" if head and head.is_resolution else "open"


def stop_steps(
    tx: Transaction, event_id: int, numbers: list[int], state: StepState, why: Reason, now: float
) -> None:
    """Stop these steps, also as far as they are queued already."""
    if numbers:
        tx.escalations.end(event_id, state, numbers)
        tx.expansions.stop(event_id, numbers)
        # After an acknowledgement, the claim refuses any beyond these.
        unsent = tx.deliveries.unsent_of_event(event_id, numbers, _WITHDRAWN_AT_ONCE)
        lifecycle.withdraw(tx, unsent, why, now)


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
        if not is_called_off(tx, event):
            acknowledge(tx, event, Responder(delivery.recipient, delivery.channel), now)
        tx.inbox.mark_event_read(event.tenant, delivery.recipient, event.id, now)
