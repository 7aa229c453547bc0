"""Chooses which of a channel's deliveries start next."""

from collections import deque
from collections.abc import Collection, Mapping
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from daemon.config.values import RateLimit
from daemon.queue.admission import evict_oldest
from daemon.queue.breakers import FailedProbes
from daemon.store import Transaction
from daemon.store.queue import Entry

# While small audiences wait too, a large one gets one start in this many.
_BULK_TURN = 5
_INTAKE_EVENTS = 64
_INTAKE_TENANTS = 8
_INTAKE_ROWS = 2000


class Turns(NamedTuple):
    """The tenants that were chosen last, for a small and for a large audience."""

    small: str = ""
    large: str = ""


class Capacity(NamedTuple):
    """What the dispatcher can take on now."""

    slots: int
    room: int
    """How much of events' `size` it can take. The one that passes this is still taken."""
    started: int
    """How many it has started so far, which says whether it is a large audience's turn."""
    turns: Turns
    failing: frozenset[str]
    """Services whose breaker is not closed. They get nothing but a probe."""
    probes: Mapping[str, FailedProbes]
    service_limit: int
    rate: RateLimit | None


class Choice(NamedTuple):
    entries: list[Entry]
    turns: list[Turns]
    """Whose turn it has been, after each entry."""
    look_again: bool
    """Choosing changed what is ready."""


def choose(
    tx: Transaction, channel: str, capacity: Capacity, throttled: Collection[str], now: float
) -> Choice:
    """Return the entries to start: probes, then each tenant's oldest, small audiences first."""
    barred, slots, last = capacity.failing.union(throttled), capacity.slots, capacity.turns

    def open_services() -> list[str]:
        return [service for service in tx.queue.ready_services(channel) if service not in barred]

    services = open_services()
    small = _in_turn(tx, channel, services, False, last.small, slots)
    hungry = [
        tenant
        for tenant in tx.queued_events.tenants_in_intake(channel, last.small, _INTAKE_TENANTS)
        if len(small) < slots or not any(tx.queue.has_ready(channel, s, tenant) for s in services)
    ]
    for tenant in hungry:
        _take_from_intake(tx, channel, tenant, len(hungry), capacity.service_limit, now)
    if hungry:
        services = open_services()
        small = _in_turn(tx, channel, services, False, last.small, slots)
    large = _in_turn(tx, channel, services, True, last.large, slots)

    probes = (
        _probe(tx, channel, s, capacity.probes[s]) for s in capacity.probes if s not in throttled
    )
    entries = [entry for entry in probes if entry][:slots]
    turns = [last] * len(entries)
    while len(entries) < slots and (small or large):
        if large and (not small or (capacity.started + len(entries) + 1) % _BULK_TURN == 0):
            entries.append(large.popleft())
            last = Turns(last.small, entries[-1].tenant)
        else:
            entries.append(small.popleft())
            last = Turns(entries[-1].tenant, last.large)
        turns.append(last)
    return Choice(entries, turns, look_again=bool(hungry))


def _in_turn(
    tx: Transaction, channel: str, services: Collection[str], bulk: bool, after: str, limit: int
) -> deque[Entry]:
    """Return one entry of each tenant, going round from `after`, then their second, and so on."""
    by_tenant: dict[str, list[Entry]] = {}
    ready = (tx.queue.ready(channel, service, bulk, after, limit) for service in services)
    for entry in sorted(chain.from_iterable(ready)):
        by_tenant.setdefault(entry.tenant, []).append(entry)
    tenants = sorted(by_tenant, key=lambda tenant: (tenant <= after, tenant))
    rounds = zip_longest(*(by_tenant[tenant] for tenant in tenants))
    return deque(islice(filter(None, chain.from_iterable(rounds)), limit))


def _probe(tx: Transaction, channel: str, service: str, failed: FailedProbes) -> Entry | None:
    """Return the entry least like the failed probes, going round the queue."""
    if failed.is_early:
        after, newest = (failed.last_tenant, failed.only_past or 0), bool(failed.only_past)
        return tx.queue.ready_except(channel, service, after, (), failed.addresses, newest=newest)
    # A failed probe is free, so it need not sit out a backoff.
    tx.queue.end_fault_waits(channel, service)
    avoiding: list[tuple[Collection[int], Collection[str]]] = [
        (failed.events, failed.addresses),
        ((), failed.addresses),
        (failed.events, ()),
        ((), ()),
    ]
    for events, addresses in avoiding:
        for position in (failed.last_position, 0):
            after = (failed.last_tenant, position)
            if entry := tx.queue.ready_except(channel, service, after, events, addresses):
                return entry
    return None


def _take_from_intake(
    tx: Transaction, channel: str, tenant: str, sharing: int, service_limit: int, now: float
) -> None:
    """Move a tenant's share of a batch from the intake to the push services' queues."""
    rows = _INTAKE_ROWS // sharing
    for queued_event in tx.queued_events.in_intake(channel, tenant, _INTAKE_EVENTS // sharing):
        for service, positions in tx.queued_events.positions_by_service(queued_event, rows).items():
            is_full = tx.queued_events.count(channel, service) >= service_limit
            if is_full and not tx.queued_events.contains(queued_event._replace(pool=service)):
                rows -= evict_oldest(tx, channel, service, now)
            tx.queued_events.move(positions, service)
            rows -= len(positions)
        if rows <= 0:
            return
