"""Decides whether a delivery may go to its person, on its channel, now, and at which address.

Planning, release, fallback, replay and the channel test ask in order to answer early. The claim
asks last, since everything that is queued passes it. Nothing here writes.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from daemon.channels.instance import ChannelInstance
from daemon.config.channel import DEFAULT_LIFETIME
from daemon.loading import Setup
from daemon.model.delivery import INBOX, Delivery, Hold, Reason, Status, device_id
from daemon.model.event import Event
from daemon.model.quiet_hours import quiet_hold
from daemon.model.recipient import Recipient
from daemon.store import Transaction

# What a channel has let in, it sends, even if it would not take it today.
_ADMITTED = (Status.QUEUED, Status.MERGED, Status.DEAD, Status.DROPPED)


class Candidate(NamedTuple):
    """A delivery with all that the rules read. A digest is asked about member by member."""

    delivery: Delivery
    event: Event
    person: Recipient | None
    instance: ChannelInstance | None
    """`None` for the inbox, and for a channel that is not loaded."""


class Send(NamedTuple):
    candidate: Candidate
    address: str
    endpoint: str
    """What the channel is given: a device's subscription, or where the address has moved to."""


class Wait(NamedTuple):
    candidate: Candidate
    address: str | None
    reason: Reason
    hold: Hold


class Refuse(NamedTuple):
    candidate: Candidate
    address: str | None
    reason: Reason
    detail: str = ""


Decision = Send | Wait | Refuse
_Batch = tuple[int, int, str]
"""An event, a step of its escalation and a channel: within these an address is used once."""


def load_candidates(
    tx: Transaction,
    deliveries: Collection[Delivery],
    instance_of: Callable[[Delivery], ChannelInstance | None],
) -> list[Candidate]:
    """Return stored deliveries as candidates, with their events and people as they are now."""
    events = tx.events.get_many({delivery.event_id for delivery in deliveries})
    people = {
        tenant: tx.recipients.get_many(
            tenant, {d.recipient for d in deliveries if d.tenant == tenant and d.recipient}
        )
        for tenant in {delivery.tenant for delivery in deliveries}
    }
    return [
        Candidate(d, events[d.event_id], people[d.tenant].get(d.recipient), instance_of(d))
        for d in deliveries
    ]


def check(
    tx: Transaction,
    setup: Setup,
    candidates: Sequence[Candidate],
    now: float,
    *,
    is_first: bool = False,
    is_operator: bool = False,
) -> list[Decision]:
    """Return a decision for each candidate, in their order. The first rule that objects decides.

    `is_first` says that their event has no stored deliveries, which saves a query. With
    `is_operator`, for a replay or a test, a switched-off address is tried and nothing waits.
    """
    have_left, needless = _have_left(tx, candidates), _needless_steps(tx, candidates)
    addresses = _Addresses(tx, is_first=is_first)
    decisions: list[Decision] = [
        _by_person(setup, candidate)
        or _by_channel(candidate, now)
        or (Refuse(candidate, None, Reason.LEFT_AUDIENCE) if index in have_left else None)
        or (Refuse(candidate, None, needless[index]) if index in needless else None)
        or addresses.find(candidate)
        for index, candidate in enumerate(candidates)
    ]
    decisions = _with_endpoints(tx, decisions, even_if_off=is_operator)
    if not is_operator:
        decisions = [_by_quiet_hours(setup, decision, now) for decision in decisions]
    return addresses.once_each(decisions)


def _by_person(setup: Setup, candidate: Candidate) -> Refuse | None:
    delivery, event, person, _ = candidate
    if not delivery.recipient:
        return None
    if person is None:
        return Refuse(candidate, None, Reason.UNKNOWN_RECIPIENT)
    if not person.active:
        return Refuse(candidate, None, Reason.INACTIVE)
    declared = setup.catalog.type_of(event)
    notifies_actor = declared is not None and declared.definition.notify_actor
    if person.id == event.actor and delivery.status is Status.NEW and not notifies_actor:
        return Refuse(candidate, None, Reason.ACTOR)
    if person.preferences and not setup.catalog.is_mandatory(event):
        names = {delivery.channel, *setup.primaries_of(delivery.channel)}
        names |= {candidate.instance.type} if candidate.instance else set()
        if not person.wants(event.type, setup.catalog.category_of(event), names):
            return Refuse(candidate, None, Reason.PREFERENCE)
    return None


def _by_channel(candidate: Candidate, now: float) -> Wait | Refuse | None:
    delivery, event, _, instance = candidate
    if delivery.channel == INBOX:
        return None
    if instance is None:
        # A hold for this reason ends early only if the channel is back, so its time is up.
        if delivery.status is not Status.HELD or delivery.reason is Reason.CHANNEL_REMOVED:
            return Refuse(candidate, None, Reason.CHANNEL_REMOVED)
        until = now + min(event.expire_after or DEFAULT_LIFETIME, DEFAULT_LIFETIME)
        return Wait(candidate, None, Reason.CHANNEL_REMOVED, Hold(until, until))
    if not instance.settings.enabled:
        return Refuse(candidate, None, Reason.CHANNEL_DISABLED)
    if delivery.status not in _ADMITTED and event.priority.is_below(instance.settings.min_priority):
        return Refuse(candidate, None, Reason.FILTER)
    return None


def _have_left(tx: Transaction, candidates: Sequence[Candidate]) -> set[int]:
    """Return the indexes of those whose person is in none of the groups that reached them."""
    by_tenant: defaultdict[str, dict[int, Delivery]] = defaultdict(dict)
    for index, (delivery, *_) in enumerate(candidates):
        if delivery.via and (delivery.status is not Status.NEW or delivery.fallback_from):
            by_tenant[delivery.tenant][index] = delivery
    have_left = set()
    for tenant, deliveries in by_tenant.items():
        groups = tx.groups.direct(tenant, {delivery.recipient for delivery in deliveries.values()})
        unsure = {
            index: d
            for index, d in deliveries.items()
            if not any((d.recipient, group) in groups for group in d.via)
        }
        nested = {
            p: tx.groups.containing(tenant, p) for p in {d.recipient for d in unsure.values()}
        }
        have_left |= {index for index, d in unsure.items() if nested[d.recipient].isdisjoint(d.via)}
    return have_left


def _needless_steps(tx: Transaction, candidates: Sequence[Candidate]) -> dict[int, Reason]:
    """Return, by index, the steps of an escalation that somebody's reaction has made needless."""
    by_event: defaultdict[int, dict[int, Candidate]] = defaultdict(dict)
    for index, candidate in enumerate(candidates):
        if candidate.delivery.step:
            by_event[candidate.event.id][index] = candidate
    needless = {}
    for event_id, steps in by_event.items():
        if_unread = {step.number for step in tx.escalations.of_event(event_id) if step.if_unread}
        people = {candidate.delivery.recipient for candidate in steps.values()}
        readers = tx.inbox.readers(event_id, people) if if_unread else ()
        for index, (delivery, event, *_) in steps.items():
            if delivery.step in if_unread and delivery.recipient in readers:
                needless[index] = Reason.ALREADY_READ
            elif delivery.step not in if_unread and event.acknowledged_at:
                needless[index] = Reason.ACKNOWLEDGED
    return needless


class _Addresses:
    """Finds each candidate's address as it is now, and keeps an address from being used twice."""

    def __init__(self, tx: Transaction, *, is_first: bool) -> None:
        self._tx = tx
        self._is_first = is_first
        self._reassigned: defaultdict[_Batch, set[str]] = defaultdict(set)

    def find(self, candidate: Candidate) -> Send | Refuse:
        delivery, _, person, instance = candidate
        address: str | None
        if instance is None:
            address = delivery.recipient
        elif instance.to_devices:
            address = delivery.address if device_id(delivery.address) else None
        elif person is None:
            address = self._own_address(delivery, instance)
        elif (address := person.address_for(instance.id, instance.type)) != delivery.address:
            try:
                address = address and instance.check_address(address)
            except ValueError as error:
                return Refuse(candidate, None, Reason.INVALID_ADDRESS, str(error))
        if not address:
            return Refuse(candidate, None, Reason.NO_ADDRESS)
        return Send(candidate, address, address)

    def once_each(self, decisions: list[Decision]) -> list[Decision]:
        """Refuse those that would newly take an address which another delivery has."""
        wanted: defaultdict[_Batch, list[int]] = defaultdict(list)
        for index, decision in enumerate(decisions):
            delivery = decision.candidate.delivery
            is_new = delivery.status in (Status.NEW, Status.SKIPPED)
            takes = is_new or decision.address not in (None, delivery.address)
            if takes and not isinstance(decision, Refuse) and delivery.channel != INBOX:
                wanted[_batch_of(delivery)].append(index)
        for batch, indexes in wanted.items():
            used = self._used(batch, (decisions[index].address or "" for index in indexes))
            # One who can have it now goes before one who is in quiet hours.
            for index in sorted(indexes, key=lambda index: isinstance(decisions[index], Wait)):
                candidate, address, *_ = decisions[index]
                if address in used:
                    decisions[index] = Refuse(candidate, address, Reason.SHARED_ADDRESS)
                used.add(address or "")
        return decisions

    def _own_address(self, delivery: Delivery, instance: ChannelInstance) -> str | None:
        """Keep the address if the channel still has it, or else take one that has replaced it."""
        if delivery.status is Status.NEW or delivery.address in instance.own_addresses:
            return delivery.address
        taken = self._reassigned[batch := _batch_of(delivery)]
        used = taken | self._used(batch, instance.own_addresses)
        free = next((address for address in instance.own_addresses if address not in used), None)
        taken.add(free or "")
        return free

    def _used(self, batch: _Batch, addresses: Iterable[str]) -> set[str]:
        if self._is_first:
            return set()
        return self._tx.deliveries.addresses_used(*batch, set(addresses))


def _batch_of(delivery: Delivery) -> _Batch:
    return delivery.event_id, delivery.step, delivery.channel


def _with_endpoints(
    tx: Transaction, decisions: list[Decision], *, even_if_off: bool
) -> list[Decision]:
    """Look up subscriptions and moved addresses, and refuse what is gone or switched off."""
    devices: dict[int, int | None] = {}
    for index, decision in enumerate(decisions):
        if isinstance(decision, Send) and (instance := decision.candidate.instance):
            devices[index] = device_id(decision.address) if instance.to_devices else None
    subscriptions = tx.devices.subscriptions({device for device in devices.values() if device})
    states = tx.addresses.states({decisions[i].address or "" for i in devices if not devices[i]})
    for index, device in devices.items():
        candidate, address = decisions[index].candidate, decisions[index].address or ""
        # What was admitted dies, so that it falls back and can be replayed.
        was_admitted = candidate.delivery.status in _ADMITTED
        if device and device in subscriptions:
            decisions[index] = Send(candidate, address, subscriptions[device])
        elif device:
            reason = Reason.ADDRESS_GONE if was_admitted else Reason.NO_ADDRESS
            decisions[index] = Refuse(candidate, None, reason, "the device was removed")
        elif state := states.get((candidate.delivery.channel, address)):
            if state.off_since is None or even_if_off:
                decisions[index] = Send(candidate, address, state.moved_to or address)
            else:
                reason = Reason.ADDRESS_GONE if was_admitted else Reason.ADDRESS_OFF
                decisions[index] = Refuse(candidate, address, reason, state.off_detail or "")
    return decisions


def _by_quiet_hours(setup: Setup, decision: Decision, now: float) -> Decision:
    delivery, event, person, instance = decision.candidate
    # An inbox disturbs nobody, and a message that has begun to arrive is finished.
    if not isinstance(decision, Send) or instance is None or delivery.progress:
        return decision
    hold = quiet_hold(person, event.priority, setup.config.server.timezone, now)
    return (
        Wait(decision.candidate, decision.address, Reason.QUIET_HOURS, hold) if hold else decision
    )
