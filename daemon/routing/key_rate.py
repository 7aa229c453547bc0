"""Keeps a key within its `rate` and `burst`."""

from daemon.config.settings import KeySettings
from daemon.config.values import format_duration
from daemon.model.errors import TooFrequent
from daemon.store import Transaction
from daemon.store.key_rates import Bucket

# A sender that waits exactly as long as it was told must not be early by a rounding error.
_ROUNDING = 1e-6


def check_rate(tx: Transaction, name: str, key: KeySettings, events: int, now: float) -> Bucket:
    """Return the key's bucket after these events. Raises `TooFrequent`, and writes nothing."""
    assert key.rate
    burst, per_second = key.burst or key.rate.messages, key.rate.messages / key.rate.seconds
    rate = f"{key.rate.messages}/{format_duration(key.rate.seconds)}"
    if events > burst:
        raise TooFrequent(
            f"this key may send {burst:,} events at once (keys.{name}.burst); split the batch",
            burst / per_second,
        )
    bucket = refilled(tx, name, burst, per_second, now)
    return take(
        bucket, events, per_second, f"this key is over its rate of {rate} (keys.{name}.rate)"
    )


def refilled(tx: Transaction, name: str, burst: int, per_second: float, now: float) -> Bucket:
    """Return a stored token bucket as it is by now."""
    tokens, updated_at = tx.key_rates.get(name) or Bucket(burst, now)
    return Bucket(min(burst, tokens + max(now - updated_at, 0) * per_second), now)


def take(bucket: Bucket, tokens: int, per_second: float, refusal: str) -> Bucket:
    """Return the bucket without these tokens. Raises `TooFrequent` if it has too few."""
    if bucket.tokens + _ROUNDING < tokens:
        raise TooFrequent(refusal, (tokens - bucket.tokens - _ROUNDING / 2) / per_second)
    return bucket._replace(tokens=bucket.tokens - tokens)
