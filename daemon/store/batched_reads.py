"""Short reads that come by the thousand, such as the counts after a broadcast."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

from daemon.store.base import Store, T
from daemon.store.transaction import Transaction

_LARGEST_GROUP = 200

_Waiting = tuple[Callable[[Transaction], Any], "asyncio.Future[Any]"]


class BatchedReads:
    """Runs short reads in groups on one thread, which leaves the others free for requests."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: deque[_Waiting] = deque()
        self._reading: asyncio.Task[None] | None = None

    async def read(self, work: Callable[[Transaction], T]) -> T:
        """Read as `Store.read` does, except that an error is raised to its whole group."""
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, answer))
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_all())
        return await answer

    async def _read_all(self) -> None:
        while count := min(len(self._waiting), _LARGEST_GROUP):
            await self._read_group([self._waiting.popleft() for _ in range(count)])

    async def _read_group(self, group: list[_Waiting]) -> None:
        try:
            results = await self._store.read(lambda tx: [work(tx) for work, _ in group])
        except Exception as error:
            for _, answer in group:
                if not answer.cancelled():
                    answer.set_exception(error)
        else:
            for (_, answer), result in zip(group, results, strict=True):
                if not answer.cancelled():
                    answer.set_result(result)
