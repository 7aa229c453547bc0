"""Claims the deliveries that may go now, and reads what sending them takes."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from daemon.catalog.render_inputs import Content, Earlier
from daemon.channels.instance import ChannelInstance
from daemon.loading import Setup
from daemon.model.clock import Clock
from daemon.model.delivery import Delivery, Hold, Reason, Status
from daemon.model.event import UpdateKind
from daemon.model.outcome import Scope
from daemon.queue import eligibility, lifecycle, threads
from daemon.queue.admission import continue_eviction, enqueue, hold_or_end
from daemon.queue.decisions import Decision, Refuse, Send, Wait
from daemon.queue.rate_limit import free_by_rate
from daemon.queue.selection import Capacity, Turns, choose
from daemon.queue.transitions import Cause, Change
from daemon.store import Transaction
from daemon.store.queue import Entry

_EXPIRED_A_STEP = 500
# A step stops taking further digests once it has this many events to read.
_EVENTS_A_STEP = 2000
_BYTES_AN_EVENT = 1000
# The end of the send wakes an update that waits for it, unless that send is a digest.
_LOOK_AGAIN = 2.0

InstanceAt = Callable[[int], ChannelInstance | None]
"""Gives the instance that sends a queue position."""


class Claim(NamedTuple):
    token: int
    entry: Entry
    """As it was before the claim: `attempts` does not count this one."""
    delivery: Delivery


class SendJob(NamedTuple):
    claim: Claim
    endpoint: str
    content: Content

    @property
    def size(self) -> int:
        return sum(event.size for event in self.content.events)


class Claimed(NamedTuple):
    jobs: Sequence[SendJob] = ()
    next_send_at: float = math.inf
    """When, by the steady clock, something that waits may go."""
    next_expiry: float = math.inf
    """Of a delivery or a lease."""
    turns: Turns | None = None


def claim(
    tx: Transaction,
    setup: Setup,
    channel: str,
    capacity: Capacity,
    instance_at: InstanceAt | None,
    clock: Clock,
) -> Claimed:
    """End what has expired, and claim what may go now.

    Without `instance_at` the channel is not loaded, and its deliveries wait for it.
    """
    steady, now = clock.steady(), clock.now()
    times = [steady] if continue_eviction(tx, channel, now) else []
    if tx.channels.paused_since(channel) is not None:
        return Claimed(next_send_at=min(times, default=math.inf))
    reason = Reason.EXPIRED if instance_at else Reason.CHANNEL_REMOVED
    expired = tx.queue.expired(channel, steady, _EXPIRED_A_STEP)
    _expire(tx, expired, reason, now)
    if tx.queue.end_waits(channel, steady):
        return Claimed(next_send_at=steady)
    waits = tx.channels.wide_waits(channel, steady)
    jobs: list[SendJob] = []
    turns = None
    times += waits.values()
    free, widens_at = free_by_rate(tx, channel, capacity.rate, steady)
    capacity = capacity._replace(slots=int(min(capacity.slots, free)))
    if instance_at and capacity.slots and (Scope.CHANNEL, "") not in waits:
        choice = choose(tx, channel, capacity, {service for _, service in waits}, now)
        if entries := _within_room(tx, choice.entries, capacity.room):
            turns = choice.turns[len(entries) - 1]
            claim_some = partial(_claim_eligible, tx, setup, instance_at, clock)
            give_up = partial(_give_up, tx, setup, instance_at, now)
            if len(expired) == _EXPIRED_A_STEP:
                late = [e for e in entries if tx.queue.time_left(channel, e.position, steady) <= 0]
                _expire(tx, [entry.delivery_id for entry in late], reason, now)
                entries = [entry for entry in entries if entry not in late]
            ready = _not_waiting(tx, channel, entries, steady)
            jobs = list(chain.from_iterable(tx.isolate(ready, claim_some, give_up)))
        if choice.look_again or len(jobs) < len(choice.entries):
            times.append(steady)
    if len(jobs) >= free:
        times.append(widens_at)
    wait_ends, expires = tx.queue.next_times(channel)
    lapses = steady + tx.claims.seconds_to_next_lapse(channel)
    next_send_at = min([*times, wait_ends or math.inf])
    return Claimed(jobs, next_send_at, min(expires or math.inf, lapses), turns)


def _expire(tx: Transaction, ids: list[int], reason: Reason, now: float) -> None:
    if ids:
        changes = [Change(d, Cause.GIVE_UP, reason) for d in tx.deliveries.get_many(ids)]
        ended = {change.delivery.id for change in lifecycle.apply(tx, changes, now)}
        lifecycle.remove_orphans(tx, set(ids) - ended)


def _within_room(tx: Transaction, entries: list[Entry], room: int) -> list[Entry]:
    """Return the entries up to the first whose event uses up the room."""
    sizes = tx.events.sizes({entry.event_id for entry in entries})
    for taken, entry in enumerate(entries if sizes else (), 1):
        if (room := room - sizes.get(entry.event_id, 0)) <= 0:
            return entries[:taken]
    return entries


def _give_up(
    tx: Transaction,
    setup: Setup,
    instance_at: InstanceAt,
    now: float,
    entry: Entry,
    error: Exception,
) -> None:
    """End a delivery that cannot be prepared. Of a digest, end only the members that cause it."""
    culprits: dict[int, Exception] = {}

    def prepare(members: Sequence[Delivery]) -> None:
        candidates = eligibility.load_candidates(tx, members, lambda _: instance_at(entry.position))
        eligibility.check(tx, setup, candidates, now)
        tx.render_data(entry.tenant, [candidate.event for candidate in candidates])

    members = tx.deliveries.members_of(entry.delivery_id)
    tx.isolate(members, prepare, lambda member, its: culprits.setdefault(member.id, its))
    for delivery_id, cause in (culprits or {entry.delivery_id: error}).items():
        lifecycle.end_broken(tx, delivery_id, cause, now)


def _not_waiting(tx: Transaction, channel: str, entries: list[Entry], now: float) -> list[Entry]:
    """Postpone the entries whose address the provider has put off, and return the rest."""
    if not entries:
        return []
    waits = tx.channels.address_waits(channel, {entry.address for entry in entries}, now)
    for address, until in waits.items():
        tx.queue.postpone_address(channel, address, until)
    return [entry for entry in entries if entry.address not in waits]


def _claim_eligible(
    tx: Transaction, setup: Setup, instance_at: InstanceAt, clock: Clock, entries: Sequence[Entry]
) -> list[SendJob]:
    """Claim the entries that may go just as they are, and make the changes that the others need."""
    chosen = list(_with_parts(tx, entries))
    instances = {p.id: instance_at(entry.position) for entry, _, parts in chosen for p in parts}
    candidates = eligibility.load_candidates(
        tx, [part for *_, parts in chosen for part in parts], lambda part: instances[part.id]
    )
    decisions = iter(eligibility.check(tx, setup, candidates, clock.now()))
    going: dict[Entry, tuple[Delivery, list[Send]]] = {}
    changes: list[Change] = []
    for entry, delivery, parts in chosen:
        own = list(islice(decisions, len(parts)))
        sends = [d for d in own if isinstance(d, Send) and d.address == delivery.address]
        if len(sends) == len(own):
            if _is_behind_a_send(tx, sends):
                tx.queue.wait_for_earlier_send(entry.position, clock.steady() + _LOOK_AGAIN)
                continue
            going[entry] = delivery, sends
            continue
        # A wait must not give it a new lifetime, or it might never expire.
        time_left = tx.queue.time_left(delivery.channel, entry.position, clock.steady())
        for part in parts:
            part.time_left = time_left
        changes += _instead_of_sending(delivery, own, clock)
    lifecycle.apply(tx, changes, clock.now())
    if not going:
        return []
    token, claimed = lifecycle.claim(tx, going)
    sending = [send.candidate.event for entry in claimed for send in going[entry][1]]
    render_data = {
        tenant: tx.render_data(tenant, [event for event in sending if event.tenant == tenant])
        for tenant in {event.tenant for event in sending}
    }
    jobs, whole = [], tx.events.with_content(sending)
    for entry in claimed:
        delivery, sends = going[entry]
        # A digest may carry an event and a step of its escalation.
        events = {send.candidate.event.id: send.candidate.event for send in sends}
        events |= {number: whole[number] for number in events if events[number].is_withheld}
        person = sends[0].candidate.person
        seen = render_data[delivery.tenant].seen_by(delivery.recipient)
        earlier = _earlier(tx, delivery, sends[0])
        content = Content(list(events.values()), person, seen, earlier, clock.now())
        jobs.append(SendJob(Claim(token, entry, delivery), sends[0].endpoint, content))
    return jobs


def _is_behind_a_send(tx: Transaction, sends: Sequence[Send]) -> bool:
    """Return whether something that these update is on its way, and must not be overtaken."""
    updates = (send.candidate for send in sends if send.candidate.event.update_kind)
    return any(threads.standing_of(tx, d, event).is_behind_a_send for d, event, *_ in updates)


def _earlier(tx: Transaction, delivery: Delivery, send: Send) -> Earlier | None:
    """Return the messages to this address that the delivery follows, if it is in a thread."""
    _, event, _, instance = send.candidate
    if delivery.is_digest or not event.thread or not (event.update_kind or delivery.step):
        return None
    standing = threads.standing_of(tx, delivery, event)
    if (previous := standing.previous) is None or previous.address != delivery.address:
        return None
    first = tx.threads.first_arrived(event.thread, delivery) or previous
    texts = tx.sent_texts.titles([first.text_id or ""])
    title = texts[0] if texts else tx.events.to_show([first.event_id])[first.event_id].title
    # Where an address has moved, as a Telegram group does, the old ids name other messages.
    has_moved = send.endpoint != send.address and not (instance and instance.to_devices)
    is_beside = event.update_kind is UpdateKind.PARTLY_RESOLVED or previous.digest_id or has_moved
    has_new_files = bool(event.attachments) and not _files_sent(tx, previous).issuperset(
        file.id for file in event.attachments
    )
    older = _older_copies(standing, previous) if event.update_kind is UpdateKind.CLOSED else ()
    return Earlier(first, title, previous, standing.tone, not is_beside, has_new_files, older)


def _files_sent(tx: Transaction, delivery: Delivery) -> set[str]:
    if delivery.progress and delivery.status is not Status.SENT:
        return set()  # It was withdrawn between its parts.
    event = tx.events.to_show([delivery.event_id])[delivery.event_id]
    return {file.id for file in event.attachments}


def _older_copies(standing: threads.Standing, latest: Delivery) -> tuple[str, ...]:
    alone = (each for each in standing.earlier if not each.digest_id)
    ids = (each.provider_id for each in alone if each.address == latest.address)
    return tuple(dict.fromkeys(each for each in ids if each and each != latest.provider_id))


def _with_parts(
    tx: Transaction, entries: Sequence[Entry]
) -> Iterator[tuple[Entry, Delivery, list[Delivery]]]:
    deliveries = {d.id: d for d in tx.deliveries.get_many([e.delivery_id for e in entries])}
    events = 0
    for entry in entries:
        delivery = deliveries[entry.delivery_id]
        if delivery.status is not Status.QUEUED:
            raise ValueError(f"it is in the queue, but {delivery.status}")
        parts = tx.deliveries.parts_of(delivery)
        for part in parts:
            part.progress, part.may_have_arrived = delivery.progress, delivery.may_have_arrived
        yield entry, delivery, parts
        events += len(parts)
        if delivery.is_digest:
            events += sum(tx.events.sizes([d.event_id for d in parts]).values()) // _BYTES_AN_EVENT
        if events >= _EVENTS_A_STEP:
            return


def _instead_of_sending(
    delivery: Delivery, decisions: list[Decision], clock: Clock
) -> list[Change]:
    """Return the changes for a delivery, or a digest's members, that cannot go as they are."""
    changes, gone = [], None
    for decision in decisions:
        if isinstance(decision, Refuse) and decision.reason is Reason.ADDRESS_GONE:
            gone = decision
        elif not isinstance(decision, Send):
            changes.append(hold_or_end(decision))
        elif decision.address == delivery.address:
            continue
        elif delivery.is_digest:
            # Held for no time at all: leaving a hold is what makes digests.
            hold = Hold(clock.now(), clock.now(), f"readdressed:{delivery.id}")
            changes.append(hold_or_end(Wait(*decision[:2], Reason.SCHEDULE, hold)))
        else:
            changes.append(enqueue(decision, Cause.READDRESS, clock.steady(), bulk=False))
    if gone:
        changes.append(Change(delivery, Cause.GIVE_UP, gone.reason, gone.detail, gone.address))
    return changes
