"""How long to wait: after a failure, and to keep a channel's rate."""

import math
import random
from collections import deque

from tenacity import RetryCallState, Retrying, wait_exponential

from daemon.config.channel import RetrySettings
from daemon.config.values import Pace


def backoff(retry: RetrySettings, failures: int) -> float:
    state = RetryCallState(Retrying(), None, (), {})
    state.attempt_number = max(failures, 1)
    # The jitter comes after the cap, or all retries at the cap would stay in step.
    return wait_exponential(retry.first, max=retry.max)(state) * random.uniform(0.75, 1)


class RateWindow:
    """A send counts from its claim until a whole period after its end.

    So wherever in between the provider takes note of it, no period there has too many.
    """

    def __init__(self) -> None:
        self._ends: deque[float] = deque()

    def free(self, rate: Pace | None, running: int, now: float) -> float:
        while self._ends and (rate is None or self._ends[0] + rate.seconds <= now):
            self._ends.popleft()
        return rate.messages - running - len(self._ends) if rate else math.inf

    def send_ended(self, now: float) -> None:
        self._ends.append(now)

    def widens_at(self, rate: Pace | None) -> float:
        return self._ends[0] + rate.seconds if rate and self._ends else math.inf
