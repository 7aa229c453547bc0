"""A channel's breakers, one for each service, and whom each should probe with next."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from daemon.breaker import Breaker, BreakerState, Permit, Verdict
from daemon.config.channel import BreakerSettings
from daemon.store.queue import Entry

_REMEMBERED_PROBES = 32


class FailedProbes(NamedTuple):
    """What the next probe should avoid, so that nothing poisonous can keep a breaker open."""

    last_position: int = 0
    events: frozenset[int] = frozenset()
    addresses: frozenset[str] = frozenset()


@dataclass
class _Service:
    breaker: Breaker
    probed: deque[Entry] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_PROBES))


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
            name: FailedProbes(
                service.probed[-1].position if service.probed else 0,
                frozenset(entry.event_id for entry in service.probed),
                frozenset(entry.address for entry in service.probed),
            )
            for name, service in self._services.items()
            if service.breaker.retry_at is not None and service.breaker.allows(now)
        }

    def next_probe_at(self, now: float) -> float:
        times = (service.breaker.retry_at or 0 for service in self._services.values())
        return min((time for time in times if time > now), default=math.inf)

    def permit(self, name: str, now: float) -> SendPermit | None:
        if name not in self._services:
            self._services[name] = _Service(Breaker(self._policy))
        service = self._services[name]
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
