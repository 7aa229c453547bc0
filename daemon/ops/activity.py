"""The last day's sends, failures and queue lengths, for the console's chart."""

from datetime import datetime

from pydantic import BaseModel

from daemon.model.clock import Clock, moment
from daemon.model.delivery import Status
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction
from daemon.store.activity import SLOT_SECONDS, Totals, slot_at

SLOTS = 86400 // SLOT_SECONDS
_SAMPLE_SECONDS = 60.0


class Slot(BaseModel):
    at: datetime
    sent: int
    failed: int
    """Attempts."""
    waiting: int
    """The longest that the queue was, sampled once a minute; for all channels, the sum of those."""


class LastDay(BaseModel):
    slot_seconds: int = SLOT_SECONDS
    slots: list[Slot]


def last_day(tx: Transaction, channel: str | None, now: float) -> LastDay:
    numbers = range(slot_at(now) - SLOTS + 1, slot_at(now) + 1)
    found = tx.activity.since(numbers[0], channel)
    slots = [Slot(at=moment(n * SLOT_SECONDS), **found.get(n, Totals())._asdict()) for n in numbers]
    queued = sum(length for name, length in _queues(tx).items() if channel in (None, name))
    slots[-1].waiting = max(slots[-1].waiting, queued)
    return LastDay(slots=slots)


class QueueSampler(Worker):
    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__("the queues' lengths", clock, store)

    async def step(self) -> float:
        if await self._store.read(_queues):
            await self._write(self._sample)
        return _SAMPLE_SECONDS

    def _sample(self, tx: Transaction) -> None:
        for channel, length in _queues(tx).items():
            tx.activity.add(channel, Totals(waiting=length), self._clock.now())


def _queues(tx: Transaction) -> dict[str, int]:
    counts = tx.deliveries.counts_by_status()
    return {name: own[Status.QUEUED] for name, own in counts.items() if Status.QUEUED in own}
