"""Measures how late the event loop runs its timers, which is how long it is blocked."""

import time
from collections import deque

import anyio

_PERIOD = 0.1
_REMEMBERED_SECONDS = 60


class LoopLag:
    def __init__(self) -> None:
        self._lags: deque[float] = deque(maxlen=round(_REMEMBERED_SECONDS / _PERIOD))

    @property
    def worst(self) -> float:
        """The longest delay of about the last minute, in seconds."""
        return max(self._lags, default=0.0)

    async def measure(self) -> None:
        while True:
            began = time.monotonic()
            await anyio.sleep(_PERIOD)
            self._lags.append(max(time.monotonic() - began - _PERIOD, 0.0))
