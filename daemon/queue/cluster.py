"""This node's heartbeat, and its leases on the jobs that only one node may run."""

import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress

import anyio

from daemon.loading import CurrentSetup
from daemon.model.bus import TYPES
from daemon.model.clock import Clock
from daemon.model.errors import Unavailable
from daemon.queue.recovery import note_running
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction

PRUNING = "pruning"
HEARTBEATS_PER_LEASE = 3
_SECONDS_BETWEEN_NOTES = 60.0


def background_lease(channel_id: str) -> str:
    return f"background of {channel_id}"


def feedback_lease(endpoint: str) -> str:
    return f"feedback to {endpoint}"


class Cluster(Worker):
    """Sends the heartbeat. On SQLite there is no other node, and this one leads every job."""

    def __init__(self, store: Store, current: CurrentSetup, clock: Clock) -> None:
        super().__init__("cluster", clock, store, TYPES)
        self.others: Callable[[], Iterable[Worker]] = tuple
        """The workers that look again at each beat, for what a node that has died left undone."""
        self._current = current
        self._leases: frozenset[str] = frozenset()
        self._held_until = 0.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.run)
            yield
            tasks.cancel_scope.cancel()
        await self._leave()

    def is_leader(self, name: str) -> bool:
        is_held = name in self._leases and time.monotonic() < self._held_until
        return is_held or self._store.lease is None

    async def step(self) -> float:
        if self._store.lease is None:
            await self._write(self._note_running)
            return _SECONDS_BETWEEN_NOTES
        began = time.monotonic()
        try:
            self._leases = await self._write(self._heartbeat)
            self._held_until = began + self._store.lease
        finally:
            for worker in self.others():
                if worker is not self:
                    worker.signal.wake()
        return self._store.lease / HEARTBEATS_PER_LEASE

    async def _leave(self) -> None:
        """Give up the leases now. The node still counts as running, for it may be restarting."""

        def leave(tx: Transaction) -> None:
            self._note_running(tx)
            if self._store.lease is not None:
                tx.nodes.hold_leases(())

        self._leases = frozenset()
        if not self._store.trouble:
            with suppress(Unavailable):
                await self._write(leave)

    def _note_running(self, tx: Transaction) -> None:
        note_running(tx, self._clock.steady())

    def _heartbeat(self, tx: Transaction) -> frozenset[str]:
        setup = self._current.setup
        self._note_running(tx)
        tx.nodes.check_in(setup.enabled_ids)
        # Another node may have loaded types that this one has not.
        setup.catalog.recall(tx.installation.remembered_types())
        jobs = (
            *map(background_lease, setup.enabled_ids),
            *map(feedback_lease, setup.config.feedback),
        )
        return tx.nodes.hold_leases([PRUNING, *jobs])
