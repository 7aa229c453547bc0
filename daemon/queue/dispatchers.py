"""One dispatcher for each channel id, from start to shutdown."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup

from daemon.loading import CurrentSetup
from daemon.model.clock import Clock
from daemon.queue.cluster import Cluster
from daemon.queue.dispatcher import Dispatcher
from daemon.store import Store
from daemon.store.queue import WaitCause

# The last part of the shutdown is left to the running sends: one that is cut may arrive twice.
_CLAIMING_SHARE = 0.75
_RECORDING_SECONDS = 1.0


class Dispatchers:
    def __init__(self, store: Store, current: CurrentSetup, cluster: Cluster, clock: Clock) -> None:
        self.by_channel: dict[str, Dispatcher] = {}
        self._store = store
        self._current = current
        self._cluster = cluster
        self._clock = clock
        self._tasks: TaskGroup
        self._ended: list[anyio.Event] = []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as self._tasks:
            yield
            self._tasks.cancel_scope.cancel()

    def follow_setup(self, position: int, with_backlog: Iterable[str] = ()) -> None:
        """Hand each channel its instance in the current setup, from this queue position on."""
        setup = self._current.setup
        for channel_id in {*setup.channels, *self.by_channel, *with_backlog}:
            if channel_id not in self.by_channel:
                dispatcher = Dispatcher(
                    channel_id, self._store, self._current, self._cluster, self._clock
                )
                self.by_channel[channel_id] = dispatcher
                self._ended.append(anyio.Event())
                self._tasks.start_soon(_run, dispatcher, self._ended[-1])
            self.by_channel[channel_id].sender.adopt(setup.enabled(channel_id), position)

    def end_waits(self, channel: str, causes: set[WaitCause]) -> None:
        self.by_channel[channel].sender.end_waits(causes)

    async def drain(self, seconds: float) -> None:
        """Send what can be sent within this time, then cut the rest short and record that."""
        for may_claim, share in ((True, _CLAIMING_SHARE), (False, 1 - _CLAIMING_SHARE)):
            for dispatcher in self.by_channel.values():
                dispatcher.drain(may_claim=may_claim)
            await self._wait_for_all(seconds * share)
        for dispatcher in self.by_channel.values():
            dispatcher.sender.cut_sends()
        await self._wait_for_all(_RECORDING_SECONDS)

    async def _wait_for_all(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            for ended in self._ended:
                await ended.wait()


async def _run(dispatcher: Dispatcher, ended: anyio.Event) -> None:
    await dispatcher.run()
    ended.set()
