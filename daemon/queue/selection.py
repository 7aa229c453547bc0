"""Chooses which of a channel's deliveries start next."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from daemon.config.values import RateLimit
from daemon.model.delivery import Lane
from daemon.queue.admission import evict_oldest
from daemon.queue.breakers import FailedProbes
from daemon.store import Transaction
from daemon.store.queue import Entry
from daemon.store.queued_events import QueuedEvent

# While small audiences wait too, a large one gets one start in this many.
_BULK_TURN = 5
# After so many immediate starts in a row, another gets one. With it, their turns fall on all five.
_IMMEDIATE_RUN = 10
_INTAKE_EVENTS = 64
_INTAKE_TENANTS = 8
_INTAKE_ROWS = 2000


class Turns(NamedTuple):
    """The tenants that were chosen last, for each lane."""

    small: str = ""
    large: str = ""
    immediate: str = ""
    immediate_run: int = 0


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
    """Return the entries to start: probes, then each tenant's oldest, lane by lane."""
    barred, slots, last = capacity.failing.union(throttled), capacity.slots, capacity.turns

    def open_services() -> list[str]:
        return [service for service in tx.queue.ready_services(channel) if service not in barred]

    if has_immediate := tx.queue.has_immediate(channel):
        waiting = tx.queued_events.immediate_in_intake(channel, _INTAKE_EVENTS)
        _take_from_intake(tx, waiting, _INTAKE_ROWS, capacity.service_limit, now)
    services = open_services()
    small = _in_turn(tx, channel, services, Lane.ORDINARY, last.small, slots)
    hungry = [
        tenant
        for tenant in tx.queued_events.tenants_in_intake(channel, last.small, _INTAKE_TENANTS)
        if len(small) < slots or not any(tx.queue.has_ready(channel, s, tenant) for s in services)
    ]
    for tenant in hungry:
        share = tx.queued_events.in_intake(channel, tenant, _INTAKE_EVENTS // len(hungry))
        _take_from_intake(tx, share, _INTAKE_ROWS // len(hungry), capacity.service_limit, now)
    if hungry:
        services = open_services()
        small = _in_turn(tx, channel, services, Lane.ORDINARY, last.small, slots)
    large = _in_turn(tx, channel, services, Lane.BULK, last.large, slots)
    immediate = _in_turn(
        tx, channel, services if has_immediate else (), Lane.IMMEDIATE, last.immediate, slots
    )

    probes = (
        _probe(tx, channel, s, capacity.probes[s]) for s in capacity.probes if s not in throttled
    )
    entries = [entry for entry in probes if entry][:slots]
    turns = [last] * len(entries)
    while len(entries) < slots and (immediate or small or large):
        if immediate and (last.immediate_run < _IMMEDIATE_RUN or not (small or large)):
            entries.append(immediate.popleft())
            run = last.immediate_run + 1 if small or large else 0
            last = Turns(last.small, last.large, entries[-1].tenant, run)
        elif large and (not small or (capacity.started + len(entries) + 1) % _BULK_TURN == 0):
            entries.append(large.popleft())
            last = Turns(last.small, entries[-1].tenant, last.immediate)
        else:
            entries.append(small.popleft())
            last = Turns(entries[-1].tenant, last.large, last.immediate)
        turns.append(last)
    return Choice(entries, turns, look_again=bool(hungry))


def _in_turn(
    tx: Transaction, channel: str, services: Collection[str], lane: Lane, after: str, limit: int
) -> deque[Entry]:
    """Return one entry of each tenant, going round from `after`, then their second, and so on."""
    by_tenant: dict[str, list[Entry]] = {}
    ready = (tx.queue.ready(channel, service, lane, after, limit) for service in services)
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
    tx: Transaction, events: Iterable[QueuedEvent], rows: int, service_limit: int, now: float
) -> None:
    """Move up to so many rows of these events from the intake to the push services' queues."""
    for queued_event in events:
        channel = queued_event.channel
        for service, positions in tx.queued_events.positions_by_service(queued_event, rows).items():
            is_full = tx.queued_events.count(channel, service) >= service_limit
            if is_full and not tx.queued_events.contains(queued_event._replace(pool=service)):
                rows -= evict_oldest(tx, channel, service, now)
            tx.queued_events.move(positions, service)
            rows -= len(positions)
        if rows <= 0:
            return
