"""Records an answer, by whichever way it comes: the first wins, and stops the escalation."""

from operator import attrgetter
from typing import NamedTuple

from daemon.catalog.buttons import AnswerCode
from daemon.model.delivery import Delivery, Reason
from daemon.model.errors import Conflict, Invalid
from daemon.model.escalation import StepState
from daemon.model.event import Event
from daemon.model.feedback import FeedbackKind, Responder
from daemon.model.question import Question, QuestionState, answer_ids
from daemon.model.recipient import Recipient
from daemon.routing.escalation import acknowledge, stop_steps
from daemon.routing.updates import head_of
from daemon.store import Transaction

# Whoever has had any of so many latest updates of a question counts as asked.
_UPDATES_LOOKED_AT = 20
_wording = attrgetter("type", "title", "body", "payload", "url", "actions", "attachments")


class Reworded(Conflict):
    """Whoever answers an earlier wording has not seen what they would agree to."""


class Addressed(NamedTuple):
    """The message that a signed code came in."""

    delivery: Delivery
    event: Event
    person: Recipient | None
    """`None` for one of a channel's own addresses."""


def resolve_code(tx: Transaction, code: AnswerCode) -> Addressed | None:
    """Return the code's message, unless that has left history or its person is not active."""
    for delivery in tx.deliveries.get_many([code.delivery_id]):
        person = tx.recipients.of_delivery(delivery)
        if delivery.recipient and not (person and person.active):
            return None
        event = tx.events.get_many([delivery.event_id])[delivery.event_id]
        return Addressed(delivery, event, person)
    return None


def was_asked(tx: Transaction, person: Recipient, event: Event) -> bool:
    updates = tx.questions.latest_events(event.question or 0, _UPDATES_LOOKED_AT)
    return person.active and any(
        tx.deliveries.has_reached(person.tenant, person.id, each) for each in {event.id, *updates}
    )


def newer_wording(tx: Transaction, event: Event) -> Event | None:
    """Return the update that has made another question of this one, though with its answers.

    An alert's text changes with every reading, and is about the same thing all the same.
    """
    head = None if event.alert or not event.question else head_of(tx, event.thread or 0)
    if head is None or head.question != event.question:
        return None
    return head if _wording(head) != _wording(event) else None


def answer(
    tx: Transaction, event: Event, choice: str, person: Recipient | None, channel: str, now: float
) -> Question:
    """Record the answer if the question is still open, and return the question as it then is.

    The caller has made sure that this person, or own address, was asked. Raises a `Refusal`.
    """
    assert event.question
    if choice not in (choices := answer_ids(event.actions)):
        raise Invalid(f"must be one of {', '.join(choices)}", "answer")
    question = tx.questions.get(event.question).as_of(now)
    if not question.is_open:
        return question
    if newer := newer_wording(tx, event):
        raise Reworded(f"event {newer.id} has changed this question; answer that")
    by = Responder(person.id if person else "", channel)
    question = question._replace(
        state=QuestionState.ANSWERED,
        answer=choice,
        answered_by=by.name,
        channel=channel,
        closed_at=now,
    )
    tx.questions.close(question)
    tx.feedback.add([by.feedback(FeedbackKind.ANSWERED, event, now, answer=choice)])
    acknowledge(tx, event, by, now, is_answer=True)
    head = tx.threads.head(event.thread or 0)
    for event_id in {event.id, head.id if head else event.id}:
        # Unlike an acknowledgement, it also ends the steps for those who have not read it.
        steps = list(tx.escalations.if_unread(event_id))
        stop_steps(tx, event_id, steps, StepState.ACKNOWLEDGED, Reason.ACKNOWLEDGED, now)
        if person:
            tx.inbox.mark_event_read(event.tenant, person.id, event_id, now)
    return question
