"""Fills the store's lookup tables, and gives way while the daemon is busy.

Searches read what is not yet entered row by row, so the lag costs them time and nothing else.
"""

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
_BATCHES_A_COUNT = 10


class LookupWorker(Worker):
    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__("the lookup tables", clock, store)
        self._looked_at = clock.steady()
        self._activity: int | None = None
        self._busy_until = 0.0
        self._batches_owed = 0

    async def step(self) -> float:
        if self._batches_owed:
            self._batches_owed -= 1
            await self._enter()
            return _SECONDS_BETWEEN_BATCHES
        if await self._is_busy():
            if await self._store.read(lambda tx: tx.lookup.lag(MOST_LAG)) < MOST_LAG:
                return _SECONDS_BETWEEN_LOOKS
            self._batches_owed = _BATCHES_A_COUNT
        elif await self._store.read(_has_work):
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

    async def _enter(self) -> None:
        if await self._store.read(lambda tx: tx.lookup.has_changes()):
            await self._store.write(lambda tx: tx.lookup.enter_changes(), alone=True)
        if await self._store.read(_is_behind):
            await self._store.write(lambda tx: tx.lookup.enter_new(), alone=True)
        self._note_progress()


def _is_behind(tx: Transaction) -> bool:
    return tx.lookup.lag(LEAST_LAG) == LEAST_LAG


def _has_work(tx: Transaction) -> bool:
    return tx.lookup.has_changes() or _is_behind(tx)


def _activity(tx: Transaction) -> int:
    counts = tx.deliveries.counts_by_status().values()
    return sum(sum(each.values()) + each.get(Status.SENT, 0) for each in counts)
