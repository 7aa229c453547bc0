"""Expands large audiences, and the steps of escalations, in the background."""

import math
import time

from daemon.model.bus import EXPANSIONS
from daemon.model.clock import Clock
from daemon.queue.worker import Worker
from daemon.routing.router import Router
from daemon.store import Store, Transaction

# Many small expansions, left over from a large batch, share a commit for this long.
_STEP_SECONDS = 0.005


class Expander(Worker):
    def __init__(self, store: Store, router: Router, clock: Clock) -> None:
        super().__init__("expansion", clock, store.bus, EXPANSIONS)
        self._store = store
        self._router = router

    async def step(self) -> float:
        return 0 if await self._store.write(self._expand) else math.inf

    def _expand(self, tx: Transaction) -> bool:
        deadline = time.monotonic() + _STEP_SECONDS
        while expansion := tx.expansions.next():
            self._router.expand(tx, expansion)
            if time.monotonic() > deadline:
                return True
        return False
