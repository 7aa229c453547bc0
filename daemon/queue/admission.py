"""Turns decisions into transitions, and keeps each queue within its limit."""

import math
from collections.abc import Iterable, Sequence

from daemon.channels.instance import ChannelInstance
from daemon.config.channel import DEFAULT_LIFETIME
from daemon.loading import CurrentSetup
from daemon.model.bus import PushDropped
from daemon.model.clock import Clock
from daemon.model.delivery import OWN_TEXT, PENDING_TEXT, Lane, Reason, Status
from daemon.model.event import Event
from daemon.queue import lifecycle
from daemon.queue.decisions import Decision, Refuse, Send, Wait
from daemon.queue.transitions import Cause, Change, InboxItem, Placement
from daemon.store import Transaction
from daemon.store.installation import WEB_PUSH_DROPPED
from daemon.store.queue import INTAKE, EnqueueOptions
from daemon.store.queued_events import QueuedEvent

_EVICTED_AT_ONCE = 100
_EVICTED_A_STEP = 500
_STORE, _STORED = Cause.STORE, Reason.STORED
_CAUSE_OF_REFUSAL = {
    Reason.REQUESTED: Cause.CANCEL,
    Reason.REPLACED: Cause.CANCEL,
    Reason.RESOLVED: Cause.CANCEL,
    Reason.ACKNOWLEDGED: Cause.CANCEL,
    Reason.ADDRESS_GONE: Cause.GIVE_UP,
}


class Admission:
    """Queues deliveries within `queue_limit`. Call it inside a write, which serializes it."""

    def __init__(self, current: CurrentSetup, clock: Clock) -> None:
        self._current = current
        self._clock = clock

    def admit(
        self, tx: Transaction, event: Event, decisions: Iterable[Decision], *, bulk: bool = False
    ) -> None:
        """Carry out the decisions on one event's new or held deliveries."""
        # A channel that has turned part of a large audience away takes none of the rest.
        no_room: dict[str, Reason | None] = dict(tx.expansions.refusals(event.id)) if bulk else {}
        changes = self._changes(tx, event, decisions, no_room, self._clock.steady(), bulk=bulk)
        lifecycle.apply(tx, changes, self._clock.now())

    def admit_together(
        self, tx: Transaction, decided: Sequence[tuple[Event, Sequence[Decision]]]
    ) -> None:
        """Do as `admit` does for new events with small audiences; at once, if they all fit."""
        instances = {each.candidate.instance for _, decisions in decided for each in decisions}
        with_room = [each for each in instances if each and _room_in(tx, each) >= len(decided)]
        if len(with_room) < len(instances - {None}):
            for event, decisions in decided:
                self.admit(tx, event, decisions)
            return
        no_room: dict[str, Reason | None] = dict.fromkeys(each.id for each in with_room)
        changes, steady = [], self._clock.steady()
        for event, decisions in decided:
            changes += self._changes(tx, event, decisions, no_room, steady, bulk=False)
        lifecycle.apply(tx, changes, self._clock.now())

    def _changes(
        self,
        tx: Transaction,
        event: Event,
        decisions: Iterable[Decision],
        no_room: dict[str, Reason | None],
        steady: float,
        *,
        bulk: bool,
    ) -> list[Change]:
        """Return the changes, having made room on the channels that are not yet in `no_room`."""
        changes, item = [], None
        for decision in decisions:
            delivery, _, _, instance = decision.candidate
            if not isinstance(decision, Send):
                changes.append(hold_or_end(decision, bulk=bulk))
            elif instance is None:
                if item is None:
                    item = InboxItem(event, self._is_actionable(event))
                    if not (has_own_text := event.has_own_text):
                        tx.sent_texts.wake()
                delivery.text_id = OWN_TEXT if has_own_text else PENDING_TEXT
                changes.append(Change(delivery, _STORE, _STORED, "", decision.address, item))
            else:
                if instance.id not in no_room:
                    no_room[instance.id] = self._make_room(tx, instance, event)
                if reason := no_room[instance.id]:
                    cause = Cause.OVERFLOW if reason is Reason.EVICTED else Cause.DROP
                    changes.append(Change(delivery, cause, reason, "", decision.address))
                else:
                    changes.append(enqueue(decision, Cause.QUEUE, steady, bulk=bulk))
        return changes

    def _is_actionable(self, event: Event) -> bool:
        # Without a subject there would be no way to resolve it.
        declared = event.subject and self._current.setup.catalog.type_of(event)
        return bool(declared and declared.definition.actionable)

    def _make_room(self, tx: Transaction, instance: ChannelInstance, event: Event) -> Reason | None:
        """Evict an older event if that is needed and allowed, or return why there is no room."""
        if has_room(tx, instance, event.tenant, event.id):
            return None
        if instance.to_devices:
            reason = Reason.QUEUE_FULL
            tx.installation.count(WEB_PUSH_DROPPED)
            tx.report(PushDropped(instance.id, reason))
        elif instance.settings.queue_limit == 0 or event.is_own:
            reason = Reason.EVICTED
        else:
            evict_oldest(tx, instance.id, _entry_pool(instance), self._clock.now())
            return None
        tx.expansions.refuse(event.id, instance.id, reason)
        return reason


def enqueue(decision: Send, cause: Cause, steady: float, *, bulk: bool) -> Change:
    """Return the change that puts a delivery at the end of its channel's queue."""
    delivery, event, _, instance = decision.candidate
    assert instance
    settings = instance.settings
    lifetime = min(settings.retry.expire_after, event.expire_after or math.inf)
    if event.is_own:
        # It may be the news of an outage that it has to outlast.
        lifetime = max(lifetime, DEFAULT_LIFETIME)
    # A broadcast of an immediate type goes before other broadcasts, not before password resets.
    pool, lane = _entry_pool(instance), Lane(bulk - event.immediate)
    options = EnqueueOptions(instance.id, pool, settings.ordered, lane, steady, lifetime)
    service = instance.service_of(decision.endpoint if instance.to_devices else decision.address)
    detail = ""
    if delivery.status is not Status.NEW and decision.address != delivery.address:
        detail = "the address has changed since it was accepted"
    return Change(delivery, cause, None, detail, decision.address, Placement(options, service))


def hold_or_end(decision: Wait | Refuse, *, bulk: bool = False) -> Change:
    """Return the change for a delivery that cannot go now."""
    delivery, event, *_ = decision.candidate
    if isinstance(decision, Wait):
        hold = decision.hold._replace(bulk=bulk, urgency=event.priority.rank)
        return Change(delivery, Cause.HOLD, decision.reason, "", decision.address, hold)
    cause = _CAUSE_OF_REFUSAL.get(decision.reason, Cause.REFUSE)
    if delivery.status is Status.NEW:
        delivery.address = decision.address
    elif decision.reason in (Reason.CHANNEL_REMOVED, Reason.EXPIRED):
        cause = Cause.GIVE_UP  # As a dead letter it is reported, and may be replayed.
    return Change(delivery, cause, decision.reason, decision.detail, decision.address)


def has_room(tx: Transaction, instance: ChannelInstance, tenant: str, event_id: int) -> bool:
    """Return whether the event is in the channel's queue already, or fits without an eviction."""
    queued = QueuedEvent(instance.id, _entry_pool(instance), tenant, event_id)
    return _room_in(tx, instance) > 0 or tx.queued_events.contains(queued)


def _room_in(tx: Transaction, instance: ChannelInstance) -> int:
    """Return how many more events the channel's queue takes."""
    count = tx.queued_events.count(instance.id, _entry_pool(instance))
    return instance.settings.queue_limit - count


def evict_oldest(tx: Transaction, channel: str, pool: str, now: float) -> int:
    """Evict the oldest event of the tenant that has the most in this pool.

    Returns how many dead letters that has made. Of a large audience it leaves the rest to
    `continue_eviction`.
    """
    oldest = tx.queued_events.oldest_of_largest_tenant(channel, pool)
    evicted = _evict_some(tx, oldest, _EVICTED_AT_ONCE, now)
    if tx.queued_events.contains(oldest):
        tx.queued_events.begin_eviction(oldest)
        tx.queue.wake(channel)
    tx.expansions.refuse(oldest.event_id, channel, Reason.EVICTED)
    return evicted


def continue_eviction(tx: Transaction, channel: str, now: float) -> bool:
    """Make dead letters of more of an evicted event, and return whether there was one."""
    evicted = tx.queued_events.being_evicted(channel)
    return bool(evicted and _evict_some(tx, evicted, _EVICTED_A_STEP, now))


def _evict_some(tx: Transaction, queued_event: QueuedEvent, limit: int, now: float) -> int:
    ids = tx.queued_events.delivery_ids(queued_event, limit)
    lifecycle.withdraw(tx, ids, Reason.EVICTED, now)
    return len(ids)


def _entry_pool(instance: ChannelInstance) -> str:
    return INTAKE if instance.to_devices else ""
