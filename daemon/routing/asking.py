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
            return _asking_again(tx, replace(event, question=head.question), head)
        tx.questions.withdraw(head.question, event.created_at)
    if not answers:
        return replace(event, question=None)
    tx.questions.open(event, _expiry(event))
    # In a thread, so that its messages can be found and edited once it is closed.
    return replace(event, question=event.id, thread=event.thread or event.id)


def _asking_again(tx: Transaction, update: Event, head: Event) -> Event:
    """Start the time to answer anew if the update names one, or is due at another time."""
    is_moved = update.send_at is not None and update.send_at != head.send_at
    is_anew = (update.answer_within or is_moved) and not update.alert
    update = replace(update, answer_within=update.answer_within or head.answer_within)
    if is_anew and tx.questions.get(head.question or 0).as_of(update.created_at).is_open:
        tx.questions.move_expiry(head.question or 0, _expiry(update))
    return update


def _expiry(event: Event) -> float | None:
    return event.answer_within and event.due_at + event.answer_within
