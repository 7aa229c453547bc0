"""Has an update take the place of what its thread has not yet sent to each of its destinations."""

from collections.abc import Iterator
from contextlib import contextmanager

from daemon.model.delivery import INBOX, Delivery, Reason, Status, Tone
from daemon.model.event import Event, UpdateKind
from daemon.queue import lifecycle, threads
from daemon.queue.decisions import Decision, Refuse, Send, Wait
from daemon.queue.threads import Standing
from daemon.routing.audience import Audience
from daemon.store import Transaction

_WAITS_FOR_ITS_TIME = (Reason.SCHEDULE, Reason.DEBOUNCE, Reason.STORM, Reason.GATHERING)


@contextmanager
def replacing(
    tx: Transaction, event: Event, audience: Audience, decisions: list[Decision], now: float
) -> Iterator[list[Decision]]:
    """Yield the decisions to admit. Afterwards each has the queue position of what it replaced."""
    if not (event.update_kind and decisions) or decisions[0].candidate.delivery.step:
        yield decisions
        return
    if event.update_kind is UpdateKind.CLOSED:
        # What has not gone out yet will show how the question ended when it does.
        edits: list[Decision] = [each for each in decisions if not isinstance(each, Refuse)]
        for decision in edits:
            decision.candidate.delivery.tone = Tone.SILENT
        yield edits
        return
    kept, outdated, places = [], [], []
    for decision in decisions:
        draft = decision.candidate.delivery
        draft.tone = _own_tone(event, audience, draft)
        standing = threads.standing_of(tx, draft, event)
        # Where it is too unimportant to go, it must not keep what was not from going.
        is_filtered = isinstance(decision, Refuse) and decision.reason is Reason.FILTER
        unsent = [] if is_filtered else _outdated(event, draft, standing)
        if adapted := _adapted(tx, decision, standing, unsent):
            kept.append(adapted)
            outdated += [each.id for each in unsent]
            places += [(draft, place) for place in tx.queue.places_of(each.id for each in unsent)]
    reason = Reason.RESOLVED if event.is_resolution else Reason.REPLACED
    only_for = None if event.is_resolution else {*audience.matches}
    lifecycle.withdraw(tx, outdated, reason, now, f"by event {event.id}", only_for)
    yield kept
    for draft, place in places:
        if draft.status is Status.QUEUED:
            tx.queue.take_place(draft.id, place)


def _own_tone(event: Event, audience: Audience, draft: Delivery) -> Tone:
    is_addressed = any(not match.target.thread for match in audience.matches_of(draft))
    if event.update_kind in (UpdateKind.RAISED, UpdateKind.REPEATED) and is_addressed:
        return Tone.WAKING
    # A resolution is always noticeable, but a later firing owes nobody anything for it.
    return Tone.SILENT if event.alert else Tone.NOTICEABLE


def _outdated(event: Event, draft: Delivery, standing: Standing) -> list[Delivery]:
    if event.update_kind is UpdateKind.PARTLY_RESOLVED:
        return []
    # A change that is not worth a message is no reason to give up a dead letter.
    dead_too = draft.tone is not Tone.SILENT or event.is_resolution
    return [
        each
        for each in standing.earlier
        if each.status.is_pending or (dead_too and each.status.is_dead_letter)
    ]


def _adapted(
    tx: Transaction, decision: Decision, standing: Standing, unsent: list[Delivery]
) -> Decision | None:
    """Return what becomes of a draft, or `None` if it is not even worth a line in history."""
    draft, event, _, instance = decision.candidate
    is_change = draft.tone is Tone.SILENT and not event.is_resolution
    reason = None
    if not standing.is_behind_a_send:
        reason = threads.objection(tx, draft, event, instance, standing)
    if is_change and not unsent and (reason or isinstance(decision, Refuse)):
        return None
    if not event.is_resolution:
        draft.tone = standing.tone
    if isinstance(decision, Refuse):
        return decision
    if reason:
        return Refuse(decision.candidate, decision.address, reason)
    if is_change:
        return _in_place_of(tx, decision, standing)
    is_edit = draft.channel == INBOX or threads.is_editable(standing.previous, draft, instance)
    if is_edit and event.update_kind is UpdateKind.RESOLVED and isinstance(decision, Wait):
        # In a digest it would be a new message, and leave the old one as it is.
        return decision._replace(hold=decision.hold._replace(digest_key=None))
    return decision


def _in_place_of(tx: Transaction, decision: Send | Wait, standing: Standing) -> Decision:
    """Give a mere change the step, the groups and the time of the message that it stands for."""
    draft = decision.candidate.delivery
    running = [each for each in standing.earlier if each.status is Status.SENDING]
    if original := next(iter([*standing.owed, *running]), None):
        draft.via, draft.fallback_from = original.via, original.fallback_from
        if original.step in tx.escalations.if_unread(draft.event_id):
            draft.step = original.step
        if original.status is Status.HELD and original.reason in _WAITS_FOR_ITS_TIME:
            hold = tx.moves.holds([original.id])[original.id]
            return Wait(decision.candidate, decision.address, original.reason, hold)
    return decision
