"""What both stores share: writes that queue up and commit together, and readers on threads."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import structlog

from daemon.model.bus import Bus
from daemon.model.errors import Unavailable
from daemon.store.sql import Effects, Sql
from daemon.store.transaction import Transaction

T = TypeVar("T")
log = structlog.get_logger()

_LARGEST_GROUP = 256
_READERS = 3


@dataclass(slots=True)
class Job:
    work: Callable[[Transaction], Any]
    alone: bool
    done: "asyncio.Future[Any]"
    effects: Effects = field(default_factory=Effects)
    result: Any = None
    error: Exception | None = None


class Store(ABC):
    """Runs work, a function of a `Transaction`, against the database.

    Work may run on a thread, so it leaves the loop's objects to `Transaction.after_commit`.
    """

    lease: float | None = None
    """How long a silent node keeps what it has claimed; `None` if there are no other nodes."""

    def __init__(self, bus: Bus, hint: str) -> None:
        self.bus = bus
        self.trouble: str | None = None
        """Why the last write failed, until one succeeds."""
        self._hint = hint
        self._jobs: deque[Job] = deque()
        self._writing: asyncio.Task[None] | None = None
        self._write_thread = ThreadPoolExecutor(1, "store-write")
        self._read_threads = ThreadPoolExecutor(_READERS, "store-read")

    async def write(self, work: Callable[[Transaction], T], *, alone: bool = False) -> T:
        """Do all of `work` or none of it, and return once it is on disk.

        Work that may be long says `alone`, and gets a commit and a thread of its own. Cancelling
        the caller does not stop it. Raises `Unavailable` if nothing can be written.
        """
        job = Job(work, alone, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all())
        result: T = await job.done
        return result

    async def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` on one consistent view, which has every write that has returned."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._read_threads, self._read, work)

    async def settled(self) -> None:
        """Return once the writes that have been asked for so far are over."""
        with suppress(Unavailable):
            await self.write(lambda tx: None)

    async def scrub(self) -> None:
        """Remove from the store's files the bytes of what has been deleted, where that is ours."""
        return

    async def close(self) -> None:
        if self._writing:
            await self._writing
        self._read_threads.shutdown()
        self._write_thread.shutdown()

    @abstractmethod
    async def backup(self, target: Path) -> None: ...

    @abstractmethod
    async def _commit(self, group: Sequence[Job]) -> bool:
        """Do and commit the jobs, and return whether anything was written. Raises `Unavailable`."""

    @abstractmethod
    def _read(self, work: Callable[[Transaction], T]) -> T: ...

    @abstractmethod
    def _is_outage(self, error: Exception) -> bool:
        """Return whether the machine is at fault. Any other error fails only its own job."""

    def _do(self, job: Job, sql: Sql, transaction: Transaction) -> None:
        sql.effects = job.effects
        sql.run("SAVEPOINT job")
        try:
            job.result = job.work(transaction)
        except Exception as error:
            if self._is_outage(error):
                raise
            job.error = error
            sql.run("ROLLBACK TO job")
        sql.run("RELEASE job")

    async def _write_all(self) -> None:
        while self._jobs:
            group = [self._jobs.popleft()]
            while self._jobs and len(group) < _LARGEST_GROUP:
                if group[0].alone or self._jobs[0].alone:
                    break
                group.append(self._jobs.popleft())
            try:
                if await self._commit(group) and self.trouble:
                    self.trouble = None
                    log.info("the database can be written again")
            except Unavailable as error:
                # Those who came meanwhile would only sit out the same timeout, group by group.
                group += self._jobs
                self._jobs.clear()
                self._fail(group, str(error))
            for job in group:
                self._finish(job)
            # Lets those who were waiting come back, so that the next group is as large.
            await asyncio.sleep(0)

    def _fail(self, group: list[Job], cause: str) -> None:
        if self.trouble is None:
            log.error(
                "the database cannot be written; events are refused and sending stops",
                cause=cause,
                hint=self._hint,
            )
        self.trouble = f"the database cannot be written: {cause}"
        for job in group:
            job.error = Unavailable(self.trouble)

    def _finish(self, job: Job) -> None:
        if job.error is None:
            try:
                for callback in job.effects.callbacks:
                    callback()
                self.bus.publish(job.effects.topics)
                for report in job.effects.reports:
                    self.bus.report(report)
            except Exception:
                # The work is on disk all the same, and its caller must be told so.
                log.exception("what follows a commit has failed")
        if job.done.cancelled():
            return
        if job.error is None:
            job.done.set_result(job.result)
        else:
            job.done.set_exception(job.error)
