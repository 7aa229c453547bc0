"""Bounds the memory of large requests, by letting them in a few at a time."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Hashable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from weakref import WeakValueDictionary

MEBIBYTE = 2**20
SMALL_BODY = 16 * 1024
"""A body up to this size never waits."""
_RECEIVING_A_CALLER = 16 * MEBIBYTE
_HANDLING = 8 * MEBIBYTE


class LargeBodies:
    """Receiving is limited for each caller, so that a slow one keeps only itself waiting."""

    def __init__(self) -> None:
        self._receiving: WeakValueDictionary[Hashable, _ByteSemaphore] = WeakValueDictionary()
        self._handling = _ByteSemaphore(_HANDLING)

    def receiving(self, caller: Hashable, size: int) -> AbstractAsyncContextManager[None]:
        """Hold it from before the body is read until the request has ended."""
        return self._receiving.setdefault(caller, _ByteSemaphore(_RECEIVING_A_CALLER)).take(size)

    def handling(self, size: int) -> AbstractAsyncContextManager[None]:
        """Hold it from before the body is parsed, which multiplies its size."""
        return self._handling.take(size)


class _ByteSemaphore:
    def __init__(self, capacity: int) -> None:
        self._capacity = self._free = capacity
        self._waiting: deque[asyncio.Event] = deque()

    @asynccontextmanager
    async def take(self, size: int) -> AsyncIterator[None]:
        size, turn = min(size, self._capacity), asyncio.Event()
        self._waiting.append(turn)
        try:
            while self._waiting[0] is not turn or self._free < size:
                await turn.wait()
                turn.clear()
        finally:
            self._waiting.remove(turn)
            self._wake_first()
        self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._wake_first()

    def _wake_first(self) -> None:
        if self._waiting:
            self._waiting[0].set()
