"""Opens the question that an event asks, and ends one that its update no longer asks."""

from dataclasses import replace

from daemon.model.event import Event, UpdateKind
from daemon.model.question import answer_ids
from daemon.store import Transaction


def with_question(tx: Transaction, event: Event, head: Event | None) -> Event:
    """Return the event with its question. An update with the same answers keeps its thread's."""
    if event.update_kind is UpdateKind.CLOSED:
        return event
    if event.is_resolution:
        event = replace(event, actions=tuple(each for each in event.actions if each.url))
    answers = set(answer_ids(event.actions))
    if head and head.question and event.update_kind is not UpdateKind.PARTLY_RESOLVED:
        if answers == set(answer_ids(head.actions)):
            return replace(event, question=head.question)
        tx.questions.withdraw(head.question, event.created_at)
    if not answers:
        return replace(event, question=None)
    start = max(event.send_at or 0, event.created_at)
    tx.questions.open(event, event.answer_within and start + event.answer_within)
    # In a thread, so that its messages can be found and edited once it is closed.
    return replace(event, question=event.id, thread=event.thread or event.id)
