"""The loop of every background job: one step, then a rest until there is more to do."""

from abc import ABC, abstractmethod
from contextlib import nullcontext

import anyio.lowlevel
import structlog

from daemon.model.bus import Bus, Topic
from daemon.model.clock import Clock, Signal
from daemon.model.errors import Unavailable

log = structlog.get_logger()

_RETRY_SECONDS = 1.0
_STUCK_SECONDS = 120.0


class Worker(ABC):
    def __init__(self, name: str, clock: Clock, bus: Bus, topic: Topic | None = None) -> None:
        self.name = name
        self.signal = Signal()
        self.is_done = False
        self._clock = clock
        self._bus = bus
        self._topic = topic
        self._failing = False
        self._busy_since: float | None = None

    @abstractmethod
    async def step(self) -> float:
        """Do a bounded piece of work, and say in how many seconds there will be more."""

    @property
    def is_alive(self) -> bool:
        """Whether it is making progress. A full disk does not count: a restart would not help."""
        busy_for = 0 if self._busy_since is None else self._clock.steady() - self._busy_since
        return not (self.is_done or self._failing or busy_for > _STUCK_SECONDS)

    async def run(self) -> None:
        try:
            with self._bus.subscribe(self._topic, self.signal) if self._topic else nullcontext():
                while not self.is_done:
                    rest = await self._guarded_step()
                    if rest > 0 and not self.is_done:
                        await self._clock.rest(self.signal, rest)
                    else:
                        await anyio.lowlevel.checkpoint()
        finally:
            self.is_done = True

    async def _guarded_step(self) -> float:
        self._busy_since = self._clock.steady()
        try:
            rest = await self.step()
            self._failing = False
            return rest
        except Unavailable:
            return _RETRY_SECONDS
        except Exception:
            if not self._failing:
                log.exception("a worker failed and will try again", worker=self.name)
            self._failing = True
            return _RETRY_SECONDS
        finally:
            self._busy_since = None
