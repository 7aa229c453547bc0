"""Time, as something that a test can replace."""

import asyncio
import math
import time
from datetime import UTC, datetime

# A sleeper looks at the clock this often, so that a jump of the wall clock is noticed.
_LONGEST_SLEEP = 30.0
_LARGEST_DRIFT = 0.25


class Signal:
    """Wakes one worker. A wake-up that comes while it is busy is kept for its next wait."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    @property
    def is_set(self) -> bool:
        return self._event.is_set()

    def wake(self) -> None:
        self._event.set()

    async def wait(self) -> None:
        await self._event.wait()
        self._event.clear()


class Clock:
    def __init__(self) -> None:
        self._steady_offset = time.time() - time.monotonic()

    def now(self) -> float:
        """Return the wall clock's time: for what people see and schedule."""
        return time.time()

    def steady(self) -> float:
        """Return the wall clock's time at start, plus the time since.

        Retries, cooldowns and expiry run on it, so setting the clock cannot expire a backlog.
        """
        return time.monotonic() + self._steady_offset

    def align(self, shared_time: float) -> None:
        """Set the steady clock to one that nodes share, unless it is off only slightly."""
        if abs(shared_time - self.steady()) > _LARGEST_DRIFT:
            self._steady_offset = shared_time - time.monotonic()

    async def rest(self, signal: Signal, seconds: float = math.inf) -> None:
        """Return on the signal or after `seconds`, and perhaps earlier: callers are loops."""
        timer = asyncio.get_running_loop().call_later(min(seconds, _LONGEST_SLEEP), signal.wake)
        try:
            await signal.wait()
        finally:
            timer.cancel()


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def moment_if(seconds: float | None) -> datetime | None:
    return None if seconds is None else moment(seconds)
