"""The loop of every background job: one step, then a rest until there is more to do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

import anyio.lowlevel
import structlog

from daemon.config.redaction import describe_error
from daemon.model.bus import Topic
from daemon.model.clock import Clock, Signal
from daemon.model.errors import Unavailable
from daemon.store import Store, Transaction
from daemon.supervision import FIRST_PAUSE, pause_after

T = TypeVar("T")
log = structlog.get_logger()

MOST_IDLE_STEPS = 1000
_STUCK_SECONDS = 120.0


class Worker(ABC):
    """Survives whatever a step raises, backs off, and says so in `trouble` meanwhile."""

    def __init__(self, name: str, clock: Clock, store: Store, topic: Topic | None = None) -> None:
        self.name = name
        self.signal = Signal()
        self.is_done = False
        self._clock = clock
        self._store = store
        self._topic = topic
        self._cause: str | None = None
        self._failures = 0
        self._paused_until = 0.0
        self._idle_steps = 0
        """Steps in a row that changed nothing, and yet asked for no rest."""
        self._busy_since: float | None = None

    @abstractmethod
    async def step(self) -> float:
        """Do a bounded piece of work, and say in how many seconds there will be more."""

    @property
    def is_stopped(self) -> bool:
        """Whether it has ended or hangs, which unlike a failing step only a restart can mend."""
        busy_for = 0 if self._busy_since is None else self._clock.steady() - self._busy_since
        return self.is_done or busy_for > _STUCK_SECONDS

    @property
    def trouble(self) -> str | None:
        return "is not running" if self.is_stopped else self._cause and f"is failing: {self._cause}"

    async def run(self) -> None:
        bus = self._store.bus
        try:
            with bus.subscribe(self._topic, self.signal) if self._topic else nullcontext():
                while not self.is_done:
                    # A wake-up does not end the pause after a failure.
                    if (rest := self._paused_until - self._clock.steady()) <= 0:
                        rest = await self._guarded_step()
                    if rest > 0 and not self.is_done:
                        await self._clock.rest(self.signal, rest)
                    else:
                        await anyio.lowlevel.checkpoint()
        finally:
            self.is_done = True

    async def _write(self, work: Callable[[Transaction], T], *, must_sync: bool = True) -> T:
        """Write as `Store.write` does, and note whether that was progress."""

        def counted(tx: Transaction) -> tuple[T, bool]:
            before = tx.changes
            return work(tx), tx.changes != before

        result, has_changed = await self._store.write(counted, must_sync=must_sync)
        if has_changed:
            self._note_progress()
        return result

    def _note_progress(self) -> None:
        self._idle_steps = 0

    async def _guarded_step(self) -> float:
        self._busy_since = self._clock.steady()
        try:
            rest = await self.step()
            self._idle_steps = self._idle_steps + 1 if rest <= 0 else 0
            if self._idle_steps > MOST_IDLE_STEPS:
                raise RuntimeError("it is spinning without getting anywhere")
            self._cause, self._failures = None, 0
            return rest
        except Unavailable as error:
            # The store reports its own trouble, and any write may find that it is over.
            self._cause = None if self._store.trouble else str(error)
            return FIRST_PAUSE
        except Exception as error:
            if not self._failures:
                log.exception("a worker failed and will try again", worker=self.name)
            self._cause, self._failures = describe_error(error), self._failures + 1
            self._paused_until = self._clock.steady() + pause_after(self._failures)
            return pause_after(self._failures)
        finally:
            self._busy_since = None
