"""Answers the signals that stop the daemon and reload it."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import anyio

from daemon.model.clock import Signal


class Signals:
    """Any number of SIGHUPs during a reload make one more, and SIGTERM waits for none."""

    def __init__(self) -> None:
        self.stop = asyncio.Event()
        self.reload = Signal()

    async def serve(self, reload: Callable[[], Awaitable[object]]) -> None:
        """Reload when asked to, and return when asked to stop."""

        async def keep_reloading() -> None:
            while True:
                await self.reload.wait()
                await reload()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep_reloading)
            await self.stop.wait()
            tasks.cancel_scope.cancel()


@contextmanager
def receiving_signals() -> Iterator[Signals]:
    loop, signals = asyncio.get_running_loop(), Signals()
    loop.add_signal_handler(signal.SIGHUP, signals.reload.wake)
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, signals.stop.set)
    try:
        yield signals
    finally:
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
            loop.remove_signal_handler(number)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
