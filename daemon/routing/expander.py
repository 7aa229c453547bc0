"""Expands large audiences, the steps of escalations and second passes, in the background."""

import math
import time

from daemon.model.bus import EXPANSIONS
from daemon.model.clock import Clock
from daemon.queue import lifecycle
from daemon.queue.worker import Worker
from daemon.routing.router import Router
from daemon.store import Store, Transaction

# Many small expansions, left over from a large batch, share a commit for this long.
_STEP_SECONDS = 0.01
_STARTED_A_STEP = 20


class Expander(Worker):
    def __init__(self, store: Store, router: Router, clock: Clock) -> None:
        super().__init__("expansion", clock, store, EXPANSIONS)
        self._router = router
        self._last_tenant = ""

    async def step(self) -> float:
        return await self._write(self._expand) - self._clock.now()

    def _expand(self, tx: Transaction) -> float:
        """Work for a moment, and return when there is more to do."""

        def expand(expansion_id: int) -> None:
            self._router.expand(tx, tx.expansions.get(expansion_id))

        def give_up(expansion_id: int, error: Exception) -> None:
            tx.expansions.finish(expansion_id)
            lifecycle.record_unplanned(tx, tenant, event_id, error, self._clock.now())

        deadline = time.monotonic() + _STEP_SECONDS
        tx.expansions.start_due(self._clock.now(), _STARTED_A_STEP)
        while found := tx.expansions.next(self._last_tenant):
            expansion_id, event_id, tenant = found
            tx.isolate([expansion_id], lambda ids: expand(*ids), give_up)
            self._last_tenant = tenant
            if time.monotonic() > deadline:
                return 0
        return tx.expansions.next_due() or math.inf
