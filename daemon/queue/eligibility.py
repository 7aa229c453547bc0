"""Decides whether a delivery may go to its person, on its channel, now, and at which address.

Planning, release, fallback, replay, moves and the channel test ask in order to answer early. The
claim asks last, since everything that is queued passes it. Nothing here writes.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

from daemon.channels.instance import ChannelInstance
from daemon.config.channel import DEFAULT_LIFETIME
from daemon.loading import Setup
from daemon.loading.tenant_channels import TenantChannelLookup
from daemon.model.delivery import INBOX, Delivery, Hold, Reason, Status
from daemon.model.quiet_hours import PERSONAL_DIGEST
from daemon.queue import threads
from daemon.queue.addressing import AddressFinder, unless_blocked, with_endpoints
from daemon.queue.decisions import ADMITTED, Candidate, Decision, Refuse, Send, Wait
from daemon.queue.mutes import MuteLookup
from daemon.queue.personal_waits import PERSONAL_REASONS, is_sooner_for_a_sharer, personal_wait
from daemon.store import Transaction

# A mute may be ended early.
_MUTE_CHECK_SECONDS = 600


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
    is_move: bool = False,
    even_if_blocked: bool = False,
) -> list[Decision]:
    """Return a decision for each candidate, in their order. The first rule that objects decides.

    `is_first` says that their event has no stored deliveries, which saves a query. With
    `is_operator`, for a replay or a test, a switched-off address is tried and nothing waits.
    With `is_move` they are new to their channel, and quiet hours are left to the claim.
    An address that has bounced is tried only `even_if_blocked`.
    """
    # A draft of an event's first step was planned from the groups and reactions as they are now.
    later = [each for each in candidates if not _is_just_planned(each.delivery)]
    outdated = _needless_steps(tx, later) | _have_left(tx, later) if later else {}
    members = [(d, e, i) for d, e, _, i in candidates if e.thread]
    in_threads = threads.review(tx, members) if members else threads.Review({}, set())
    mutes, serving = MuteLookup(tx, now), TenantChannelLookup(tx, setup)
    addresses = AddressFinder(tx, is_first=is_first, is_move=is_move)
    decisions: list[Decision] = [
        _by_person(tx, setup, candidate, serving)
        or (candidate.event.sensitive and _by_sensitivity(tx, candidate, now))
        or _by_channel(candidate, now)
        or outdated.get(id(candidate))
        or _by_thread(candidate, in_threads)
        or _by_mute(candidate, mutes, now)
        or addresses.find(candidate)
        for candidate in candidates
    ]
    # The inbox has no address to look up or share, and disturbs nobody.
    outward = [index for index, candidate in enumerate(candidates) if candidate.instance]
    if outward:
        found = with_endpoints(tx, [decisions[index] for index in outward], even_if_off=is_operator)
        found = found if even_if_blocked else unless_blocked(tx, found)
        if not (is_operator or is_move):
            found = [_by_own_waits(tx, setup, each, now, in_threads.silent) for each in found]
        for index, decision in zip(outward, addresses.once_each(found), strict=True):
            decisions[index] = decision
    return decisions


def _is_just_planned(delivery: Delivery) -> bool:
    return not (delivery.id or delivery.step or delivery.fallback_from)


def _by_person(
    tx: Transaction, setup: Setup, candidate: Candidate, serving: TenantChannelLookup
) -> Refuse | None:
    delivery, event, person, _ = candidate
    if event.is_cancelled:
        return Refuse(candidate, None, Reason.REQUESTED)
    if not delivery.recipient:
        return None
    if person is None:
        return Refuse(candidate, None, Reason.UNKNOWN_RECIPIENT)
    if person.is_unreadable:
        raise ValueError("the recipient's stored row cannot be read; save them again")
    if not person.active:
        return Refuse(candidate, None, Reason.INACTIVE)
    if person.id == event.actor and delivery.status is Status.NEW:
        declared = setup.catalog.type_of(event)
        if not (declared and declared.definition.notify_actor):
            return Refuse(candidate, None, Reason.ACTOR)
    if person.preferences and not setup.catalog.is_mandatory(event):
        names = _names_of_channels(tx, setup, candidate, serving)
        if not person.wants(event.type, setup.catalog.category_of(event), names):
            return Refuse(candidate, None, Reason.PREFERENCE)
    return None


def _names_of_channels(
    tx: Transaction, setup: Setup, candidate: Candidate, serving: TenantChannelLookup
) -> set[str]:
    """Return the names under which an opt-out covers a delivery."""
    delivery, instance = candidate.delivery, candidate.instance
    names = {delivery.channel, *setup.primaries_of(delivery.channel)}
    if first := delivery.moved_from:
        # A move must not get round an opt-out of the channel that it came from.
        names |= {first, *setup.primaries_of(first), tx.moves.type_of(first) or first}
    if instance is None:
        return names
    # Nor must a tenant's own channel get round an opt-out of the one whose place it takes.
    return names.union([instance.type], *map(serving[delivery.tenant].replaced_by, names))


def _by_sensitivity(tx: Transaction, candidate: Candidate, now: float) -> Refuse | None:
    delivery, event, *_ = candidate
    if delivery.channel == INBOX:
        return Refuse(candidate, None, Reason.SENSITIVE)
    # Unlike a queue's lifetime, this counts pauses and downtime, and no replay starts it anew.
    if event.stale_at <= now:
        return Refuse(candidate, None, Reason.EXPIRED)
    is_wiped = event.is_withheld and not tx.sensitive.has(event.id)
    return Refuse(candidate, None, Reason.WIPED) if is_wiped else None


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
    # The end of an alert has a low priority, yet must reach all who heard of its start.
    is_filtered = delivery.status not in ADMITTED and event.is_routed
    if is_filtered and event.priority.is_below(instance.settings.min_priority):
        return Refuse(candidate, None, Reason.FILTER)
    return None


def _by_thread(candidate: Candidate, review: threads.Review) -> Refuse | None:
    reason = review.refusals.get(id(candidate.delivery))
    return Refuse(candidate, None, reason) if reason else None


def _by_mute(candidate: Candidate, mutes: MuteLookup, now: float) -> Wait | Refuse | None:
    delivery, event, *_ = candidate
    if (mute := mutes.covering(event, delivery.channel)) is None:
        return None
    # What has waited for its person since before the mute outlasts it. An alert is told afresh.
    if delivery.reason in PERSONAL_REASONS and not event.alert:
        until = min(mute.ends_at, now + _MUTE_CHECK_SECONDS)
        return Wait(candidate, None, delivery.reason, Hold(until, until, PERSONAL_DIGEST))
    return Refuse(candidate, None, Reason.MUTED, f"by {mute.in_words}")


def _have_left(tx: Transaction, candidates: Sequence[Candidate]) -> dict[int, Refuse]:
    """Refuse, by their `id()`, those whose person is in none of the groups that reached them."""
    by_tenant: defaultdict[str, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        if candidate.delivery.via:
            by_tenant[candidate.delivery.tenant].append(candidate)
    refusals = {}
    for tenant, theirs in by_tenant.items():
        direct = tx.groups.direct(tenant, {each.delivery.recipient for each in theirs})
        groups_of = cache(partial(tx.groups.containing, tenant))
        for candidate in theirs:
            name, via = candidate.delivery.recipient, candidate.delivery.via
            is_direct_member = any((name, group) in direct for group in via)
            if not is_direct_member and groups_of(name).isdisjoint(via):
                refusals[id(candidate)] = Refuse(candidate, None, Reason.LEFT_AUDIENCE)
    return refusals


def _needless_steps(tx: Transaction, candidates: Sequence[Candidate]) -> dict[int, Refuse]:
    """Refuse, by their `id()`, the steps that somebody's reaction has made needless."""
    by_event: defaultdict[int, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        if candidate.delivery.step:
            by_event[candidate.event.id].append(candidate)
    refusals = {}
    for event_id, steps in by_event.items():
        if_unread = {step for step, is_so in tx.escalations.if_unread(event_id).items() if is_so}
        people = {candidate.delivery.recipient for candidate in steps}
        readers = tx.inbox.readers(event_id, people) if if_unread else ()
        for candidate in steps:
            delivery, event, *_ = candidate
            if delivery.step in if_unread and delivery.recipient in readers:
                refusals[id(candidate)] = Refuse(candidate, None, Reason.ALREADY_READ)
            elif delivery.step not in if_unread and event.acknowledged_at:
                refusals[id(candidate)] = Refuse(candidate, None, Reason.ACKNOWLEDGED)
    return refusals


def _by_own_waits(
    tx: Transaction, setup: Setup, decision: Decision, now: float, silent: set[int]
) -> Decision:
    delivery, event, person, _ = decision.candidate
    # A message that has begun to arrive is finished, and a silent edit wakes nobody.
    if not (person and isinstance(decision, Send)) or delivery.progress or id(delivery) in silent:
        return decision
    if (wait := personal_wait(setup, person, event, now)) is None:
        return decision
    if delivery.id and is_sooner_for_a_sharer(tx, setup, delivery, event, wait[1], now):
        return Refuse(decision.candidate, decision.address, Reason.SHARED_ADDRESS)
    return Wait(decision.candidate, decision.address, *wait)
