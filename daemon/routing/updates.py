"""Puts an event into its thread: what it takes over from the one before, and whom it is for."""

import re
from dataclasses import replace

from daemon.loading import Setup
from daemon.model.access import Permission
from daemon.model.bare_address import identity
from daemon.model.errors import Invalid, NotFound
from daemon.model.escalation import Step, StepState
from daemon.model.event import Event, UpdateKind
from daemon.model.recipient import Target
from daemon.routing.route_actions import as_sent
from daemon.routing.validation import check_key_limits
from daemon.store import Transaction
from daemon.store.history import EventFilter

_PARTIES = "its thread"
_MOST_CHANNELS = 1000


def only_own(setup: Setup, publisher: str) -> str | None:
    """Return the publisher if it may touch only its own events."""
    key = setup.config.keys.get(publisher)
    return publisher if key and not key.role.may(Permission.STEER_EVENTS) else None


def with_original(tx: Transaction, setup: Setup, event: Event) -> Event:
    """Fill in from the event that it `replaces` what it leaves out. Raises a `Refusal`."""
    found = tx.events.in_history(
        event.replaces or 0, EventFilter(event.tenant, only_own(setup, event.publisher))
    )
    if found is None:
        raise NotFound("there is no such event", "replaces")
    if found.event.alert or found.event.is_own:
        raise Invalid("is an alert's or the daemon's; report the alert again instead", "replaces")
    thread = found.event.thread or found.event.id
    latest = head_of(tx, thread) or found.event
    event = replace(event, thread=thread, type=event.type or latest.type)
    if latest.sensitive or setup.catalog.is_sensitive(event.type):
        raise Invalid(
            "a sensitive event cannot be updated; cancel it, and send another", "replaces"
        )
    if event.type == latest.type and not event.declared:
        event = replace(
            event, mandatory=latest.mandatory, immediate=latest.immediate, category=latest.category
        )
    is_inherited = event.keeps_priority and event.type == latest.type
    event.priority = as_sent(latest).priority if is_inherited else event.priority
    if event.keeps_attachments:
        event.attachments = latest.attachments
    if event.send_at is None and (latest.send_at or 0) > event.created_at:
        event.send_at = latest.send_at
    if event.to is None and event.channels is None:
        event = replace(event, to=latest.to, channels=latest.channels, follows_thread=True)
    elif event.to and latest.to:
        # A thread knows a bare address by the name that it first had.
        known = {identity(name): name for name in latest.to}
        event.to = tuple(known.get(identity(name), name) for name in event.to)
    is_anothers = is_inherited and event.publisher != latest.publisher
    check_key_limits(setup, event, event.priority if is_anothers else None)
    return event


def head_of(tx: Transaction, thread: int) -> Event | None:
    head = tx.threads.head(thread)
    return head and tx.events.get_many([head.id])[head.id]


def copy_of(event: Event, event_id: int, now: float) -> Event:
    """Return a new event with this one's text and audience."""
    blank = Event(id=event_id, created_at=now)
    fresh = ["id", "created_at", "send_at", "gather", "update_kind", "replaces", "is_cancelled"]
    fresh += ["wants_acknowledgement", "acknowledged_at", "acknowledged_by", "size"]
    return replace(event, **{name: getattr(blank, name) for name in fresh})


def link(tx: Transaction, setup: Setup, event: Event) -> tuple[Event, Event | None]:
    """Return the event as a member of its thread, and the event that it follows there."""
    thread = event.thread
    if event.sequence:
        scope = EventFilter(event.tenant, only_own(setup, event.publisher))
        thread = tx.threads.of_sequence(event.tenant, event.sequence, scope.publisher)
        thread = thread or _named_by_its_id(tx, event, scope)
    if thread is None:
        return (replace(event, thread=event.id) if event.sequence else event), None
    tx.threads.begin(thread)
    if (head := head_of(tx, thread)) is None:
        return event, None
    rose = head.priority.is_below(event.priority)
    kind = event.update_kind or (UpdateKind.RAISED if rose else UpdateKind.UPDATED)
    replaces = None if kind is UpdateKind.PARTLY_RESOLVED else head.id
    return replace(event, thread=thread, update_kind=kind, replaces=replaces), head


def _named_by_its_id(tx: Transaction, event: Event, scope: EventFilter) -> int | None:
    """Return the thread of the event whose id the sequence's name ends in, as ntfy allows."""
    number = re.search(r":([0-9]{1,17})\Z", event.subject.id) if event.subject else None
    found = number and tx.events.in_history(int(number[1]), scope)
    if not found or found.event.type != event.type or found.event.subject or found.event.alert:
        return None
    return found.event.thread or found.event.id


def parties(tx: Transaction, event: Event) -> list[Target]:
    """Return targets for all who have had the thread or are about to, on those channels."""
    assert event.thread
    found = tx.threads.parties(event.thread, "", _MOST_CHANNELS)
    own = tuple(channel for recipient, channel in found if not recipient)
    people = Target(_PARTIES, (), (), thread=event.thread)
    return [people, Target(_PARTIES, None, own, thread=event.thread)] if own else [people]


def pass_escalation_on(
    tx: Transaction, head: Event, event: Event, fresh: list[Step]
) -> tuple[Event, list[Step] | None]:
    """Return an update with the steps of the event before it, or `None` if the fresh ones start.

    Steps keep their times, or frequent updates would put them off for ever.
    """
    if event.update_kind in (UpdateKind.PARTLY_RESOLVED, UpdateKind.CLOSED):
        return event, []
    if event.update_kind is UpdateKind.RESOLVED:
        tx.expansions.stop(head.id)
        tx.escalations.end(head.id, StepState.RESOLVED)
        if head.wants_acknowledgement and head.thread:
            tx.inbox_revisions.add_thread(head.thread)  # It may not reach them all.
        return event, []
    steps = [step._replace(event_id=event.id) for step in tx.escalations.of_event(head.id)]
    is_running = any(step.state is StepState.WAITING for step in steps)
    tx.escalations.end(head.id, StepState.PASSED_ON)
    match event.update_kind:
        case UpdateKind.RAISED:
            starts_anew = bool(fresh) or not is_running
        case UpdateKind.REPEATED:
            starts_anew = not (is_running or head.acknowledged_at)
        case UpdateKind.CHANGED:
            starts_anew = False
        case _:
            starts_anew = not (steps or head.acknowledged_at)
    if starts_anew or event.question == event.id:  # Nobody has seen to a new question.
        return event, None
    if event.alert and event.priority.is_below(head.priority):
        steps = [_unless_needless(step, fresh) for step in steps]
    tx.expansions.pass_steps_on(head.id, event.id)
    by, at = head.acknowledged_by, head.acknowledged_at
    return replace(event, acknowledged_at=at, acknowledged_by=by), steps


def _unless_needless(step: Step, fresh: list[Step]) -> Step:
    """End a step that was there only for a group's worst alerts, which have resolved."""

    def audience(each: Step) -> list[object]:
        return [(target.to, target.channels) for target in each.targets]

    if step.state is not StepState.WAITING or audience(step) in map(audience, fresh):
        return step
    return step._replace(state=StepState.RESOLVED)
