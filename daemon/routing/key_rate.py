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
    tokens, updated_at = tx.key_rates.get(name) or Bucket(burst, now)
    tokens = min(burst, tokens + max(now - updated_at, 0) * per_second)
    if tokens + _ROUNDING < events:
        raise TooFrequent(
            f"this key is over its rate of {rate} (keys.{name}.rate)",
            (events - tokens - _ROUNDING / 2) / per_second,
        )
    return Bucket(tokens - events, now)
