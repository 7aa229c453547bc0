"""Bounds the memory of large requests, by letting them in a few at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from weakref import WeakValueDictionary

MEBIBYTE = 2**20
SMALL_BODY = 16 * 1024
"""A body up to this size never waits."""
_RECEIVING_A_CALLER = 17 * MEBIBYTE
_HANDLING_A_CALLER = 3 * MEBIBYTE
_HANDLING = 5 * MEBIBYTE
# What parsing takes depends on the number of values, and that has a limit of its own.
_COUNTED_AT_MOST = 2 * MEBIBYTE
_UPLOADS_A_CALLER = 16


class LargeBodies:
    """No caller gets all the room, so a slow or busy one keeps only itself waiting."""

    def __init__(self) -> None:
        self._callers: WeakValueDictionary[tuple[str, int], _ByteSemaphore] = WeakValueDictionary()
        self._handling = _ByteSemaphore(_HANDLING)
        self._decoding = asyncio.Lock()

    def receiving(self, caller: str, size: int) -> AbstractAsyncContextManager[None]:
        """Hold it from before the body is read until the request has ended."""
        return self._share(caller, _RECEIVING_A_CALLER).take(size)

    @asynccontextmanager
    async def handling(self, caller: str, size: int) -> AsyncIterator[None]:
        """Hold it from before the body is parsed, which multiplies its size."""
        size = min(size, _COUNTED_AT_MOST)
        async with self._share(caller, _HANDLING_A_CALLER).take(size), self._handling.take(size):
            yield

    def uploading(self, caller: str) -> AbstractAsyncContextManager[None]:
        """Hold it while a body goes to disk, which bounds the room that unfinished ones take."""
        return self._share(caller, _UPLOADS_A_CALLER).take(1)

    def decoding(self) -> AbstractAsyncContextManager[None]:
        """Hold it while a body with encoded files is in memory. It has arrived by then."""
        return self._decoding

    def _share(self, caller: str, capacity: int) -> "_ByteSemaphore":
        return self._callers.setdefault((caller, capacity), _ByteSemaphore(capacity))


class _ByteSemaphore:
    """Serves waiters in order, except that one who fits passes those who do not."""

    def __init__(self, capacity: int) -> None:
        self._free = capacity
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def take(self, size: int) -> AsyncIterator[None]:
        while self._free < size:
            await self._freed.wait()
        self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._freed.set()
            self._freed.clear()
