"""Tells the inboxes of an event, however many, that it was acknowledged, answered or cancelled."""

import math

from daemon.model.bus import INBOX_REVISIONS
from daemon.model.clock import Clock
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction

_ROWS_A_STEP = 500
_ROWS_AN_EVENT = 10


class RevisionWorker(Worker):
    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__("changed inbox items", clock, store, INBOX_REVISIONS)

    async def step(self) -> float:
        return 0 if await self._write(self._revise) else math.inf

    def _revise(self, tx: Transaction) -> bool:
        """Revise a step's worth of rows, and return whether more are left."""
        room, now = _ROWS_A_STEP, self._clock.now()
        while (is_any_left := tx.inbox_revisions.is_any_left()) and room > 0:
            room -= _ROWS_AN_EVENT + tx.inbox_revisions.revise_next(room, now)
        return is_any_left
