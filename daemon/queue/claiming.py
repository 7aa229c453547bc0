"""The half of a dispatcher's transaction that claims work and reads what it takes to do it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from daemon.catalog.renderer import Content
from daemon.model.clock import Clock
from daemon.model.delivery import Delivery, Reason, Status
from daemon.model.event import Event
from daemon.model.outcome import Scope
from daemon.model.quiet_hours import quiet_hold
from daemon.queue.admission import device_id, push_subscriptions
from daemon.queue.lifecycle import end
from daemon.queue.rate_limit import free_by_rate
from daemon.queue.selection import Capacity, choose
from daemon.store import Transaction
from daemon.store.queue import Entry

_EXPIRED_A_STEP = 500


class Claim(NamedTuple):
    token: int
    entry: Entry
    """As it was before the claim: `attempts` does not count this one."""
    delivery: Delivery


class SendJob(NamedTuple):
    claim: Claim
    address: str
    """What the channel is given: a device's subscription, or where the address has moved to."""
    content: Content


class Claimed(NamedTuple):
    jobs: Sequence[SendJob] = ()
    next_send_at: float = math.inf
    """When, by the steady clock, something that waits may go."""
    next_expiry: float = math.inf
    """Of a delivery or a lease."""


def claim(
    tx: Transaction, channel: str, capacity: Capacity, clock: Clock, default_zone: str
) -> Claimed:
    if tx.channels.paused_since(channel) is not None:
        return Claimed()
    steady, now = clock.steady(), clock.now()
    expired = tx.queue.expired(channel, steady, _EXPIRED_A_STEP)
    end(tx, expired, Status.DEAD, Reason.EXPIRED, now)
    if len(expired) == _EXPIRED_A_STEP:
        return Claimed(next_send_at=steady)
    tx.queue.end_waits(channel, steady)
    waits = tx.channels.wide_waits(channel, steady)
    jobs: list[SendJob] = []
    times = list(waits.values())
    free, widens_at = free_by_rate(tx, channel, capacity.rate, steady)
    capacity = capacity._replace(slots=int(min(capacity.slots, free)))
    if capacity.slots and (Scope.CHANNEL, "") not in waits:
        entries, look_again = choose(tx, channel, capacity, {service for _, service in waits}, now)
        jobs = _prepare(tx, _not_waiting(tx, channel, entries, steady), default_zone, now)
        if look_again or len(jobs) < len(entries):
            times.append(steady)
    if len(jobs) >= free:
        times.append(widens_at)
    wait_ends, expires = tx.queue.next_times(channel)
    lapses = steady + tx.claims.seconds_to_next_lapse(channel)
    return Claimed(jobs, min([*times, wait_ends or math.inf]), min(expires or math.inf, lapses))


def _not_waiting(tx: Transaction, channel: str, entries: list[Entry], now: float) -> list[Entry]:
    if not entries:
        return []
    waits = tx.channels.address_waits(channel, {entry.address for entry in entries}, now)
    for address, until in waits.items():
        tx.queue.postpone_address(channel, address, until)
    return [entry for entry in entries if entry.address not in waits]


def _prepare(tx: Transaction, entries: list[Entry], default_zone: str, now: float) -> list[SendJob]:
    if not entries:
        return []
    deliveries = {d.id: d for d in tx.deliveries.get_many([e.delivery_id for e in entries])}
    addresses = dict(_usable_addresses(tx, list(deliveries.values()), now))
    entries = [entry for entry in entries if entry.delivery_id in addresses]
    contents = _contents(tx, [deliveries[entry.delivery_id] for entry in entries])
    going = [
        (entry, content)
        for entry, content in zip(entries, contents, strict=True)
        if not _held_for_quiet(tx, deliveries[entry.delivery_id], content, default_zone, now)
    ]
    token = tx.claims.make(entry for entry, _ in going)
    return [
        SendJob(Claim(token, e, deliveries[e.delivery_id]), addresses[e.delivery_id], content)
        for e, content in going
    ]


def _held_for_quiet(
    tx: Transaction, delivery: Delivery, content: Content, default_zone: str, now: float
) -> bool:
    """An outage that ends at three in the morning must not wake anyone with its backlog."""
    events, person, _ = content
    if person is None or person.quiet_hours is None or delivery.progress:
        return False
    holds = [quiet_hold(person, event.priority, default_zone, now) for event in events]
    if not (all(holds) and (hold := holds[0])):
        return False
    parts = tx.deliveries.members_of(delivery.id) if delivery.is_digest else [delivery]
    if delivery.is_digest:
        end(tx, [delivery], Status.CANCELLED, Reason.QUIET_HOURS, now)
    for part in parts:
        part.digest_id = None
        part.hold(Reason.QUIET_HOURS, hold)
    tx.queue.remove([delivery.id])
    tx.deliveries.save(parts)
    tx.holds.add([(part, hold) for part in parts], bulk=False)
    return True


def _usable_addresses(
    tx: Transaction, deliveries: list[Delivery], now: float
) -> Iterator[tuple[int, str]]:
    """By delivery id. One whose address has gone since it was queued ends here."""
    subscriptions = push_subscriptions(tx, deliveries)
    states = tx.addresses.states({d.address or "" for d in deliveries if d.id not in subscriptions})
    for delivery in deliveries:
        address = delivery.address or ""
        state = states.get((delivery.channel, address))
        if delivery.id in subscriptions:
            yield delivery.id, subscriptions[delivery.id]
        elif device_id(address):
            end(tx, [delivery], Status.DEAD, Reason.ADDRESS_GONE, now, "the device was removed")
        elif state and state.off_since is not None:
            end(tx, [delivery], Status.DEAD, Reason.ADDRESS_GONE, now, state.off_detail)
        else:
            yield delivery.id, (state and state.moved_to) or address


def _contents(tx: Transaction, deliveries: list[Delivery]) -> list[Content]:
    event_ids = {
        d.id: [m.event_id for m in tx.deliveries.members_of(d.id)] if d.is_digest else [d.event_id]
        for d in deliveries
    }
    events: Mapping[int, Event] = tx.events.get_many({i for ids in event_ids.values() for i in ids})
    people, render_data = {}, {}
    for tenant in {delivery.tenant for delivery in deliveries}:
        names = {d.recipient for d in deliveries if d.tenant == tenant and d.recipient}
        people[tenant] = tx.recipients.get_many(tenant, names)
        render_data[tenant] = tx.render_data(
            tenant, [e for e in events.values() if e.tenant == tenant]
        )
    return [
        Content(
            # A digest may carry an event and a step of its escalation.
            [events[i] for i in dict.fromkeys(event_ids[d.id])],
            people[d.tenant].get(d.recipient),
            render_data[d.tenant],
        )
        for d in deliveries
    ]
