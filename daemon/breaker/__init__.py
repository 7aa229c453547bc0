"""The circuit breaker. It has no timers and does no I/O: the caller says what time it is."""

from enum import StrEnum
from typing import NamedTuple, Protocol


class BreakerState(StrEnum):
    CLOSED = "closed"
    HALF_OPEN = "half_open"
    OPEN = "open"


class Verdict(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    NEUTRAL = "neutral"


class Policy(Protocol):
    @property
    def threshold(self) -> int: ...
    @property
    def cooldown(self) -> float: ...
    @property
    def max_cooldown(self) -> float: ...


class Permit(NamedTuple):
    """Permission for one send. Every permit must come back through `Breaker.record`."""

    generation: int
    is_probe: bool


class Breaker:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.failures = 0
        self.retry_at: float | None = None
        """When the next probe may go; `None` while closed."""
        self._cooldown = 0.0
        self.is_probing = False
        self._generation = 0

    def state(self, now: float) -> BreakerState:
        if self.retry_at is None:
            return BreakerState.CLOSED
        return BreakerState.OPEN if now < self.retry_at else BreakerState.HALF_OPEN

    def allows(self, now: float) -> bool:
        return self.state(now) is not BreakerState.OPEN and not self.is_probing

    def permit(self, now: float) -> Permit | None:
        if not self.allows(now):
            return None
        self.is_probing = self.retry_at is not None
        return Permit(self._generation, self.is_probing)

    def record(self, permit: Permit, verdict: Verdict, now: float) -> BreakerState | None:
        """Count a send's verdict. Returns the new state if that opened or closed the breaker."""
        if permit.generation != self._generation:
            return None
        self.is_probing = False
        if verdict is Verdict.SUCCESS:
            self.failures = 0
            if permit.is_probe:
                self.reset()
                return BreakerState.CLOSED
        elif verdict is Verdict.FAILURE:
            self.failures += 1
            if permit.is_probe:
                self._open(min(self._cooldown * 2, self.policy.max_cooldown), now)
            elif self.failures >= self.policy.threshold:
                self._open(self.policy.cooldown, now)
                return BreakerState.OPEN
        return None

    def probe_now(self, now: float) -> None:
        """Let a probe go at once if the breaker is open, and start its cooldown afresh."""
        if self.retry_at is not None:
            self.retry_at, self._cooldown, self.is_probing = now, 0.0, False
            self._generation += 1

    def reset(self) -> None:
        self.failures, self.retry_at, self.is_probing = 0, None, False
        self._generation += 1

    def _open(self, cooldown: float, now: float) -> None:
        self._cooldown = max(cooldown, self.policy.cooldown)
        self.retry_at = now + self._cooldown
        self._generation += 1
