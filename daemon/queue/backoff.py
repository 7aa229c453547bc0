"""The wait before a delivery's next attempt."""

import random

from daemon.config.channel import RetrySettings

# Beyond this many doublings every wait is at its cap, and a float would overflow.
_MAX_DOUBLINGS = 64


def backoff(retry: RetrySettings, failures: int) -> float:
    """Return the seconds to wait after this many failures: doubling, capped, with jitter."""
    doublings = min(max(failures - 1, 0), _MAX_DOUBLINGS)
    # The jitter comes after the cap, or all retries at the cap would stay in step.
    return min(retry.first * 2.0**doublings, retry.max) * random.uniform(0.75, 1)
