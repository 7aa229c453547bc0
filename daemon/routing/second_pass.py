"""Works out a scheduled event's audience again when the event is due.

The first pass, at acceptance, holds deliveries for the audience as it is then, so that history can
show them and later events can cancel or replace them. Eligibility drops whoever has left since.
The second pass adds whoever has joined, and the channels that have begun to reach someone.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from daemon.loading import Setup
from daemon.model.bare_address import identity, is_bare
from daemon.model.delivery import Delivery, Reason, Status, device_id
from daemon.model.event import Event
from daemon.model.recipient import EVERYONE, GROUP_PREFIX, Target
from daemon.queue.decisions import Decision, Refuse
from daemon.routing.updates import head_of, only_own
from daemon.store import Transaction

_MOST_NARROWED = 200
_EVERYONE = GROUP_PREFIX + EVERYONE
_MAY_HAVE_CHANGED = (
    Reason.UNKNOWN_RECIPIENT,
    Reason.INACTIVE,
    Reason.LEFT_AUDIENCE,
    Reason.PREFERENCE,
    Reason.NO_ADDRESS,
    Reason.INVALID_ADDRESS,
    Reason.CHANNEL_DISABLED,
    Reason.CHANNEL_REMOVED,
    Reason.MUTED,
)


def plan(tx: Transaction, event: Event, targets: Sequence[Target], avoid: Collection[str]) -> None:
    """Have a second pass made, if the event is scheduled and names anyone."""
    named = [target for target in targets if target.to and not target.thread]
    if named and event.due_at > event.created_at and event.is_routed and not event.alert:
        tx.expansions.add(event, named, avoid, due_at=event.due_at)


def narrow_earlier(tx: Transaction, setup: Setup, event: Event, targets: Sequence[Target]) -> None:
    """Take the event's audience out of the second passes of those that it cancels or replaces."""
    if not (event.subject and event.declared and (types := _types_ended_by(setup, event.type))):
        return
    passes = tx.expansions.second_passes_about(event.tenant, event.subject.key, _MOST_NARROWED)
    origins = tx.events.origins({each.event_id for each in passes})
    names = {identity(name) for target in targets for name in target.to or ()}

    def is_left(name: str) -> bool:
        return identity(name) not in names and (is_bare(name) or _EVERYONE not in names)

    for each in passes:
        kind, publisher = origins[each.event_id]
        if kind in types and only_own(setup, event.publisher) in (None, publisher):
            left = (t._replace(to=tuple(filter(is_left, t.to or ()))) for t in each.targets)
            if kept := [target for target in left if target.to]:
                tx.expansions.set_targets(each.id, kept)
            else:
                tx.expansions.finish(each.id)


def _types_ended_by(setup: Setup, event_type: str | None) -> set[str]:
    if (declared := setup.catalog.types.get(event_type or "")) is None:
        return set()
    return {*declared.definition.cancels, *[declared.name] * bool(declared.definition.debounce)}


def _told_otherwise(tx: Transaction, setup: Setup, event: Event, people: set[str]) -> set[str]:
    """Return those to whom a later event has gone that cancels or replaces this one."""
    if not (event.subject and event.declared):
        return set()
    about = tx.deliveries.about(event.tenant, event.subject.key, people)
    later = tx.events.origins({each.event_id for each in about if each.event_id > event.id})
    ending = {
        number
        for number, (kind, publisher) in later.items()
        if event.type in _types_ended_by(setup, kind)
        and only_own(setup, publisher) in (None, event.publisher)
    }
    return {each.recipient for each in about if each.event_id in ending}


def is_outdated(tx: Transaction, event: Event) -> bool:
    """Return whether an update for the same audience has taken the event's place."""
    head = head_of(tx, event.thread) if event.thread else None
    return head is not None and head.id != event.id and head.to == event.to


def without_unknown(decisions: list[Decision]) -> list[Decision]:
    """Leave it to the second pass to say that a person or group does not exist."""
    return [
        each
        for each in decisions
        if not (isinstance(each, Refuse) and each.reason is Reason.UNKNOWN_RECIPIENT)
    ]


def only_new(
    tx: Transaction, setup: Setup, event: Event, decisions: Sequence[Decision]
) -> list[Decision]:
    """Return the decisions on what the first pass has not seen to."""

    def destination(delivery: Delivery, channel: str) -> tuple[str, str, int | None]:
        # By type, since another channel of it may have come to serve them.
        kind = setup.channels[channel].type if channel in setup.channels else channel
        return delivery.recipient, kind, device_id(delivery.address)

    people = {decision.candidate.delivery.recipient for decision in decisions}
    stored = [d for d in tx.deliveries.of_people(event.tenant, event.id, people) if not d.step]
    called_off = {d.recipient for d in stored if d.reason in (Reason.WITHDRAWN, Reason.REPLACED)}
    called_off |= _told_otherwise(tx, setup, event, people)
    earlier: defaultdict[object, list[Delivery]] = defaultdict(list)
    for delivery in stored:
        for channel in {delivery.channel, delivery.moved_from or delivery.channel}:
            earlier[destination(delivery, channel)].append(delivery)
    new = []
    for decision in decisions:
        draft = decision.candidate.delivery
        there = earlier[destination(draft, draft.channel)]
        for each in (each for each in there if each.status.is_pending and each.via != draft.via):
            tx.deliveries.set_via(each.id, draft.via)  # They are in another of its groups now.
        is_open = all(d.status is Status.SKIPPED and d.reason in _MAY_HAVE_CHANGED for d in there)
        is_news = not (there and isinstance(decision, Refuse))
        if is_open and is_news and draft.recipient not in called_off:
            new.append(decision)
    return new
