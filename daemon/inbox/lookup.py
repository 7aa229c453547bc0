"""Fills the store's lookup tables, and gives way while the daemon is busy.

Searches read what is not yet entered row by row, so the lag costs them time and nothing else.
"""

import asyncio

from daemon.model.clock import Clock
from daemon.model.delivery import Status
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction

LEAST_LAG = 100
"""Fewer events than this are scanned as fast as they are looked up."""
MOST_LAG = 50_000
_BUSY_DELIVERIES_A_SECOND = 200
_SECONDS_BETWEEN_LOOKS = 2.0
# About as long as a batch, so that other writes keep half of the time.
_SECONDS_BETWEEN_BATCHES = 0.02
_TURNS_A_COUNT = 10
_MOST_BATCHES_A_TURN = 16
_MERGES_A_BATCH = 5


class LookupWorker(Worker):
    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__("the lookup tables", clock, store)
        self._looked_at = clock.steady()
        self._activity: int | None = None
        self._busy_until = 0.0
        self._turns_owed = 0
        self._newest: int | None = None
        self._must_merge = False

    async def step(self) -> float:
        if self._turns_owed:
            self._turns_owed -= 1
            await self._keep_pace()
            return _SECONDS_BETWEEN_BATCHES
        if await self._is_busy():
            if await self._store.read(lambda tx: tx.lookup.lag(MOST_LAG)) < MOST_LAG:
                self._newest = None
                return _SECONDS_BETWEEN_LOOKS
            self._turns_owed = _TURNS_A_COUNT
        elif self._must_merge or await self._store.read(_has_work):
            self._newest = None
            await self._enter()
        else:
            return _SECONDS_BETWEEN_LOOKS
        return 0

    async def _is_busy(self) -> bool:
        """Return whether many deliveries were added or sent since the last look, on any node."""
        if (now := self._clock.steady()) < self._busy_until:
            return True
        activity = await self._store.read(_activity)
        change = 0 if self._activity is None else activity - self._activity
        seconds = max(now - self._looked_at, _SECONDS_BETWEEN_BATCHES)
        self._activity, self._looked_at = activity, now
        if is_busy := change > _BUSY_DELIVERIES_A_SECOND * seconds:
            self._busy_until = now + _SECONDS_BETWEEN_LOOKS / 2
        return is_busy

    async def _keep_pace(self) -> None:
        """Enter more than has come since the last turn, however large the requests are."""

        def read(tx: Transaction) -> tuple[int, int]:
            newest = tx.lookup.newest()
            return newest, tx.lookup.batches_after(self._newest or newest, _MOST_BATCHES_A_TURN)

        self._newest, batches = await self._store.read(read)
        await asyncio.gather(*(self._enter() for _ in range(batches + 1)))

    async def _enter(self) -> None:
        if await self._store.read(lambda tx: tx.lookup.has_changes()):
            await self._store.write(lambda tx: tx.lookup.enter_changes(), alone=True)
            await self._merge()
        if await self._store.read(_is_behind):
            await self._store.write(lambda tx: tx.lookup.enter_new(), alone=True)
            await self._merge()
        elif self._must_merge:
            await self._merge()
        self._note_progress()

    async def _merge(self) -> None:
        for _ in range(_MERGES_A_BATCH):
            self._must_merge = await self._store.write(lambda tx: tx.lookup.merge(), alone=True)
            if not self._must_merge:
                return


def _is_behind(tx: Transaction) -> bool:
    return tx.lookup.lag(LEAST_LAG) == LEAST_LAG


def _has_work(tx: Transaction) -> bool:
    return tx.lookup.has_changes() or _is_behind(tx)


def _activity(tx: Transaction) -> int:
    counts = tx.deliveries.counts_by_status().values()
    return sum(sum(each.values()) + each.get(Status.SENT, 0) for each in counts)
