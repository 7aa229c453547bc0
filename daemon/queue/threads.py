"""Works out what an update means at one destination, from what that has had of its thread."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from daemon.channels.instance import ChannelInstance
from daemon.model.delivery import INBOX, Delivery, Reason, Status, Tone
from daemon.model.event import Event, UpdateKind
from daemon.store import Transaction

# Each update takes on the tone of those that it replaces, so few have to be looked at.
_LATEST = 20


class Standing(NamedTuple):
    """How a delivery stands to the others of its thread at its destination."""

    earlier: Sequence[Delivery]
    """The latest few, newest first."""
    previous: Delivery | None
    """The last that has arrived, or may have."""
    owed: Sequence[Delivery]
    """Those since then which have not gone out, and for which this one must speak."""
    tone: Tone
    is_overtaken: bool

    @property
    def is_behind_a_send(self) -> bool:
        return any(each.status is Status.SENDING for each in self.earlier)


def standing_of(tx: Transaction, delivery: Delivery, event: Event) -> Standing:
    assert event.thread
    others = tx.threads.latest_at(event.thread, delivery, _LATEST)
    earlier = [d for d in others if (d.event_id, d.step) < (event.id, delivery.step)]
    owed = list(_owed(earlier, event))
    tone = max(Tone.WAKING if d.tone is None else d.tone for d in (delivery, *owed))
    tone = Tone.SILENT if event.update_kind is UpdateKind.CLOSED else tone
    return Standing(
        earlier,
        tx.threads.last_arrived(event.thread, delivery) if others else None,
        owed,
        Tone.NOTICEABLE if event.is_resolution else tone,
        any(d.event_id > event.id and d.status is not Status.SKIPPED for d in others),
    )


def _owed(earlier: Iterable[Delivery], event: Event) -> Iterable[Delivery]:
    makes_up_steps = event.update_kind is UpdateKind.UNMUTED and not event.acknowledged_at
    for each in earlier:
        if each.status is Status.SENDING or each.reason is Reason.NOT_EDITABLE:
            continue
        is_muted = each.reason is Reason.MUTED
        if each.may_have_arrived and not each.status.is_pending:
            return
        if not (each.status.is_pending or each.reason is Reason.REPLACED or is_muted):
            return
        if makes_up_steps or not (is_muted and each.step):
            yield each


def objection(
    tx: Transaction,
    delivery: Delivery,
    event: Event,
    instance: ChannelInstance | None,
    standing: Standing,
) -> Reason | None:
    """Return why an update has nothing to say at its destination."""
    previous = standing.previous
    is_believed = previous is not None and not tx.threads.is_resolution(previous.event_id)
    if event.is_resolution:
        # Those two began on a channel on which the person was told.
        is_told = is_believed or delivery.fallback_from or delivery.moved_from
        return None if is_told else Reason.SUPPRESSED
    if event.update_kind is UpdateKind.CLOSED:
        is_unsent = any(each.status.is_pending and not each.progress for each in standing.owed)
        can_replace = is_believed and instance and instance.replaces_messages
        is_there = previous and delivery.address in (None, previous.address)
        return None if can_replace and is_there and not is_unsent else Reason.NOT_EDITABLE
    if standing.tone is not Tone.SILENT:
        return None
    can_edit = delivery.channel == INBOX or is_editable(previous, delivery, instance)
    return None if is_believed and can_edit else Reason.NOT_EDITABLE


def is_editable(
    previous: Delivery | None, delivery: Delivery, instance: ChannelInstance | None
) -> bool:
    """Return whether the channel can silently change the message that arrived last."""
    if previous is None or instance is None or previous.digest_id:
        return False
    return instance.channel.edits_silently and delivery.address in (None, previous.address)


class Review(NamedTuple):
    """By the `id()` of each delivery."""

    refusals: dict[int, Reason]
    silent: set[int]


def review(
    tx: Transaction, members: Iterable[tuple[Delivery, Event, ChannelInstance | None]]
) -> Review:
    """Check deliveries of threads: none may follow a newer one, or say what is not wanted."""
    result, head_of = Review({}, set()), cache(tx.threads.head)
    for delivery, event, instance in members:
        head = head_of(event.thread or 0)
        is_outdated = bool(head and head.id > event.id and delivery.thread)
        # A question's end is the one update whose drafts `replacing` does not look at.
        is_closing = event.update_kind is UpdateKind.CLOSED
        is_draft, reason = delivery.status is Status.NEW and not is_closing, None
        if is_outdated and head and head.kind is UpdateKind.RESOLVED:
            reason = Reason.RESOLVED
        elif is_outdated or (event.update_kind and not is_draft):
            standing = standing_of(tx, delivery, event)
            if standing.is_overtaken and is_outdated:
                reason = Reason.REPLACED
            elif not is_draft and not standing.is_behind_a_send:
                reason = objection(tx, delivery, event, instance, standing)
            is_noticed = is_closing and instance and not instance.channel.edits_silently
            if standing.tone is Tone.SILENT and not is_noticed:
                result.silent.add(id(delivery))
        elif event.update_kind in (UpdateKind.CHANGED, UpdateKind.UNMUTED) and not delivery.step:
            # Its tone is not planned yet. The claim looks at quiet hours again.
            result.silent.add(id(delivery))
        if reason:
            result.refusals[id(delivery)] = reason
    return result
