"""Keeps a channel within its `rate`."""

import math

from daemon.config.values import RateLimit
from daemon.store import Transaction


def free_by_rate(
    tx: Transaction, channel: str, rate: RateLimit | None, now: float
) -> tuple[float, float]:
    """Return how many sends may start, and when that number next grows.

    A send counts from its claim until a whole period after its end. So wherever in between the
    provider takes note of it, no period there has too many.
    """
    if rate is None:
        return math.inf, math.inf
    sends, first_ended = tx.claims.sends_since(channel, now - rate.seconds)
    return max(rate.messages - sends, 0), (first_ended or math.inf) + rate.seconds
