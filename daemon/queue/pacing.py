"""How long to wait: after a failure, and to keep a channel's rate."""

import math
import random

from tenacity import RetryCallState, Retrying, wait_exponential

from daemon.config.channel import RetrySettings
from daemon.config.values import Pace
from daemon.store import Transaction


def backoff(retry: RetrySettings, failures: int) -> float:
    state = RetryCallState(Retrying(), None, (), {})
    state.attempt_number = max(failures, 1)
    # The jitter comes after the cap, or all retries at the cap would stay in step.
    return wait_exponential(retry.first, max=retry.max)(state) * random.uniform(0.75, 1)


def free_by_rate(
    tx: Transaction, channel: str, rate: Pace | None, now: float
) -> tuple[float, float]:
    """How many sends may start, and when that number next grows.

    A send counts from its claim until a whole period after its end. So wherever in between the
    provider takes note of it, no period there has too many.
    """
    if rate is None:
        return math.inf, math.inf
    sends, first_ended = tx.claims.sends_since(channel, now - rate.seconds)
    return max(rate.messages - sends, 0), (first_ended or math.inf) + rate.seconds
