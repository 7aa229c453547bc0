"""Chooses which of a channel's deliveries start next."""

import heapq
from collections import deque
from collections.abc import Collection, Mapping
from itertools import chain
from typing import NamedTuple

from daemon.config.values import RateLimit
from daemon.queue.admission import evict_oldest
from daemon.queue.breakers import FailedProbes
from daemon.store import Transaction
from daemon.store.queue import Entry

# While small audiences wait too, a large one gets one start in this many.
_BULK_TURN = 5
_INTAKE_BATCH = 64


class Capacity(NamedTuple):
    """What the dispatcher can take on now."""

    slots: int
    started: int
    """How many it has started so far, which says whose turn it is."""
    failing: frozenset[str]
    """Services whose breaker is not closed. They get nothing but a probe."""
    probes: Mapping[str, FailedProbes]
    service_limit: int
    rate: RateLimit | None


class Choice(NamedTuple):
    entries: list[Entry]
    look_again: bool
    """Choosing changed what is ready."""


def choose(
    tx: Transaction, channel: str, capacity: Capacity, throttled: Collection[str], now: float
) -> Choice:
    """Return the entries to start: probes, then the oldest, with small audiences first."""
    barred = capacity.failing.union(throttled)

    def open_services() -> list[str]:
        return [service for service in tx.queue.ready_services(channel) if service not in barred]

    services = open_services()
    small = _oldest(tx, channel, services, False, capacity.slots)
    took = len(small) < capacity.slots and _take_from_intake(
        tx, channel, capacity.service_limit, now
    )
    if took:
        services = open_services()
        small = _oldest(tx, channel, services, False, capacity.slots)
    large = _oldest(tx, channel, services, True, capacity.slots)

    probes = (
        _probe(tx, channel, s, capacity.probes[s]) for s in capacity.probes if s not in throttled
    )
    entries = [entry for entry in probes if entry][: capacity.slots]
    while len(entries) < capacity.slots and (small or large):
        is_large_turn = (capacity.started + len(entries) + 1) % _BULK_TURN == 0
        entries.append((large if large and (is_large_turn or not small) else small).popleft())
    return Choice(entries, look_again=took)


def _oldest(
    tx: Transaction, channel: str, services: Collection[str], bulk: bool, limit: int
) -> deque[Entry]:
    ready = (tx.queue.ready(channel, service, bulk, limit) for service in services)
    return deque(heapq.nsmallest(limit, chain.from_iterable(ready)))


def _probe(tx: Transaction, channel: str, service: str, failed: FailedProbes) -> Entry | None:
    """Return the entry least like the failed probes, going round the queue."""
    # A failed probe is free, so it need not sit out a backoff.
    tx.queue.end_fault_waits(channel, service)
    avoiding: list[tuple[Collection[int], Collection[str]]] = [
        (failed.events, failed.addresses),
        ((), failed.addresses),
        (failed.events, ()),
        ((), ()),
    ]
    for events, addresses in avoiding:
        for after in (failed.last_position, 0):
            if entry := tx.queue.ready_except(channel, service, after, events, addresses):
                return entry
    return None


def _take_from_intake(tx: Transaction, channel: str, service_limit: int, now: float) -> bool:
    """Move a batch of events from the intake to their push services' queues."""
    batch = tx.queued_events.in_intake(channel, _INTAKE_BATCH)
    for queued_event in batch:
        for service, positions in tx.queued_events.positions_by_service(queued_event).items():
            is_full = tx.queued_events.count(channel, service) >= service_limit
            if is_full and not tx.queued_events.contains(queued_event._replace(pool=service)):
                evict_oldest(tx, channel, service, now)
            tx.queued_events.move(positions, service)
    return bool(batch)
