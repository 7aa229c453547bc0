"""A channel's breakers, one for each service, and whom each should probe with next."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from daemon.breaker import Breaker, BreakerState, Permit, Verdict
from daemon.config.channel import BreakerSettings
from daemon.queue.denials import Denials
from daemon.store.queue import Entry

_REMEMBERED_PROBES = 32


class FailedProbes(NamedTuple):
    """What the next probe should avoid, so that nothing poisonous can keep a breaker open."""

    last_tenant: str
    last_position: int
    events: frozenset[int]
    addresses: frozenset[str]
    is_early: bool = False
    """The cooldown has not ended, so only an address that is not among these may go."""
    only_past: int | None = None
    """An early probe is then also the newest entry, and past this position."""


@dataclass
class _Service:
    breaker: Breaker
    probed: deque[Entry] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_PROBES))
    denials: Denials = field(default_factory=Denials)

    def takes_early_probe(self) -> bool:
        """Return whether it is open only for denials, which another address may not meet."""
        is_open = self.breaker.retry_at is not None and not self.breaker.is_probing
        return is_open and self.denials.is_last_failure

    def failed_probes(self, now: float) -> FailedProbes:
        last = (self.probed[-1].tenant, self.probed[-1].position) if self.probed else ("", 0)
        events = frozenset(entry.event_id for entry in self.probed)
        addresses = frozenset([*(entry.address for entry in self.probed), *self.denials.counts])
        is_early = not self.breaker.allows(now)
        return FailedProbes(*last, events, addresses, is_early, self.denials.only_past)


class SendPermit(NamedTuple):
    """A permit with the breaker that gave it, which may be forgotten before the send ends."""

    service: _Service
    granted: Permit


class Breakers:
    def __init__(self) -> None:
        self._policy = BreakerSettings()
        self._services: dict[str, _Service] = {}

    def configure(self, policy: BreakerSettings) -> None:
        self._policy = policy
        for service in self._services.values():
            service.breaker.policy = policy

    def forget(self) -> list[str]:
        """Drop every breaker, and return the services that had one."""
        services = list(self._services)
        for service in self._services.values():
            service.breaker.reset()
        self._services.clear()
        return services

    def probe_now(self, now: float) -> None:
        for service in self._services.values():
            service.breaker.probe_now(now)
            service.probed.clear()

    def states(self, now: float) -> dict[str, BreakerState]:
        return {name: service.breaker.state(now) for name, service in self._services.items()}

    def not_closed(self) -> frozenset[str]:
        return frozenset(n for n, s in self._services.items() if s.breaker.retry_at is not None)

    def due_probes(self, now: float) -> dict[str, FailedProbes]:
        return {
            name: service.failed_probes(now)
            for name, service in self._services.items()
            if service.breaker.retry_at is not None
            and (service.breaker.allows(now) or service.takes_early_probe())
        }

    def next_probe_at(self, now: float) -> float:
        times = (service.breaker.retry_at or 0 for service in self._services.values())
        return min((time for time in times if time > now), default=math.inf)

    def permit(self, name: str, address: str, now: float) -> SendPermit | None:
        if name not in self._services:
            self._services[name] = _Service(Breaker(self._policy))
        service = self._services[name]
        if service.takes_early_probe() and address not in service.denials.counts:
            service.breaker.probe_now(now)
        granted = service.breaker.permit(now)
        return SendPermit(service, granted) if granted else None

    def record(
        self, permit: SendPermit, entry: Entry, verdict: Verdict, now: float
    ) -> BreakerState | None:
        moved = permit.service.breaker.record(permit.granted, verdict, now)
        if moved:
            permit.service.probed.clear()
        elif permit.granted.is_probe:
            permit.service.probed.append(entry)
        return moved
