"""What both stores share: writes that queue up and commit together, and readers on threads."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import structlog

from daemon.config.redaction import describe_error
from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.model.errors import Unavailable
from daemon.store.file_contents import FileContents
from daemon.store.sql import Effects, ItemFailed, Sql
from daemon.store.transaction import Transaction
from daemon.supervision import SupervisedLoop

T = TypeVar("T")
log = structlog.get_logger()

_LARGEST_GROUP = 256
_READERS = 3
# More than an ordinary event needs. On a disk that is nearly full, a smaller write may still fit.
_ROOM_TO_RECOVER = 512 * 1024


class Shared(NamedTuple):
    """How a job can be done at less cost, in one go with its neighbours in the group."""

    work: Callable[[Transaction, Sequence[Any]], Sequence[Any]]
    """Takes their items, and returns the results of as many as it has done, from the first on.

    It writes nothing for the others.
    """
    item: object


@dataclass(slots=True)
class Job:
    work: Callable[[Transaction], Any]
    alone: bool
    done: "asyncio.Future[Any]"
    must_sync: bool = True
    shared: Shared | None = None
    effects: Effects | None = None
    result: Any = None
    error: Exception | None = None


class Store(ABC):
    """Runs work, a function of a `Transaction`, against the database.

    Work may run on a thread, so it leaves the loop's objects to `Transaction.after_commit`.
    """

    lease: float | None = None
    """How long a silent node keeps what it has claimed; `None` if there are no other nodes."""
    file_contents: FileContents

    def __init__(self, bus: Bus, clock: Clock, hint: str, how_to_restore: str) -> None:
        self.bus = bus
        self.trouble: str | None = None
        """Why writes fail, until there is room for a large one."""
        self.damage: str | None = None
        """What is broken in the database. From then on nothing is written."""
        self.how_to_restore = how_to_restore
        self.loops: list[SupervisedLoop] = []
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._trouble_since: float | None = None
        self._hint = hint
        self._jobs: deque[Job] = deque()
        self._writing: asyncio.Task[None] | None = None
        self._write_thread = ThreadPoolExecutor(1, "store-write")
        self._read_threads = ThreadPoolExecutor(_READERS, "store-read")
        self._long_read_thread = ThreadPoolExecutor(1, "store-long-read")

    async def write(
        self, work: Callable[[Transaction], T], *, alone: bool = False, must_sync: bool = True
    ) -> T:
        """Do all of `work` or none of it, and return once it is on disk.

        Work that may be long says `alone`, and gets a commit and a thread of its own. Cancelling
        the caller does not stop it. Raises `Unavailable` if nothing can be written.

        Without `must_sync` it may return sooner, and a power cut may undo it. That is only for
        work that would then be done again, and that no caller is told is done.
        """
        return await self.submit(work, alone=alone, must_sync=must_sync)

    def submit(
        self,
        work: Callable[[Transaction], T],
        shared: Shared | None = None,
        *,
        alone: bool = False,
        must_sync: bool = True,
    ) -> "asyncio.Future[T]":
        """Start a `write`. With `shared`, `work` runs only if that does not do it, or fails."""
        job = Job(work, alone, self._loop.create_future(), must_sync, shared)
        self._jobs.append(job)
        if self._writing is None or self._writing.done():
            self._writing = self._loop.create_task(self._write_all())
        return job.done

    async def sync(self) -> None:
        """Return once all that has been read so far is on disk. Raises `Unavailable`."""
        return

    async def read(self, work: Callable[[Transaction], T], *, is_long: bool = False) -> T:
        """Run `work` on one consistent view, which has every write that has returned.

        Long reads go one at a time, on a thread of their own, so that short ones never wait.
        """
        threads = self._long_read_thread if is_long else self._read_threads
        return await asyncio.get_running_loop().run_in_executor(threads, self._read, work)

    async def settled(self) -> None:
        """Return once the writes that have been asked for so far are over."""
        with suppress(Unavailable):
            await self.write(lambda tx: None)

    async def scrub(self) -> bool:
        """Remove from the store's files the bytes of what has been deleted, where that is ours.

        Returns `False` if a reader has kept it from emptying the log.
        """
        return True

    async def look_for_damage(self) -> None:
        """Read the whole database, where that is our job, and set `damage` if there is any."""
        return

    async def close(self) -> None:
        if self._writing:
            await self._writing
        self._read_threads.shutdown()
        self._long_read_thread.shutdown()
        self._write_thread.shutdown()

    @abstractmethod
    async def backup(self, target: Path) -> None: ...

    @abstractmethod
    async def _commit(self, group: list[Job]) -> None:
        """Do and commit the jobs. It may give the last back to `_jobs`. Raises `Unavailable`."""

    @abstractmethod
    def _read(self, work: Callable[[Transaction], T]) -> T: ...

    async def _reuse_room(self) -> None:
        """Make the room that earlier writes took usable again. Raises `Unavailable`."""
        return

    def _note_damage(self, cause: str) -> Unavailable:
        """Stop writing for good, and return the error for whoever asks. Any thread may call it."""
        if self.damage is None:
            self.damage = cause
            log.error("the database is damaged", cause=cause, hint=self.how_to_restore)
        return Unavailable(f"the database is damaged ({self.damage}). {self.how_to_restore}")

    def _do_all(self, group: Sequence[Job], sql: Sql, transaction: Transaction) -> Iterator[int]:
        """Do the jobs in their order, and yield now and then how many are done."""
        done = 0
        while done < len(group):
            if not (count := _do_together(islice(group, done, None), sql, transaction)):
                self._do(group[done], sql, transaction)
            yield (done := done + (count or 1))

    def _do(self, job: Job, sql: Sql, transaction: Transaction) -> None:
        sql.run("SAVEPOINT job")
        for sql.isolates in (False, True):
            sql.effects, job.error = Effects(), None
            try:
                job.result, job.effects = job.work(transaction), sql.effects
            except Exception as error:
                if sql.is_outage(error):
                    raise
                job.error = error
                sql.run("ROLLBACK TO job")
            if not isinstance(job.error, ItemFailed):
                break
        sql.run("RELEASE job")

    async def _write_all(self) -> None:
        while self._jobs:
            group = [self._jobs.popleft()]
            while self._jobs and len(group) < _LARGEST_GROUP:
                if group[0].alone or self._jobs[0].alone:
                    break
                group.append(self._jobs.popleft())
            try:
                if self.damage:
                    raise self._note_damage(self.damage)
                if self.trouble:
                    await self._recover()
                await self._commit(group)
            except Exception as error:
                # Those who came meanwhile would only sit out the same timeout, group by group.
                group += self._jobs
                self._jobs.clear()
                self._fail(group, error)
            for job in group:
                self._finish(job)
            # Lets those who were waiting come back, so that the next group is as large.
            await asyncio.sleep(0)

    async def _recover(self) -> None:
        """Prove that there is room, and keep the outage from counting towards any expiry."""

        def work(tx: Transaction) -> None:
            tx.installation.take_room(_ROOM_TO_RECOVER)
            if self._trouble_since and tx.nodes.is_alone():
                tx.channels.add_downtime(downtime := self._clock.steady() - self._trouble_since)
                tx.installation.add_downtime(downtime)

        await self._reuse_room()
        await self._commit([Job(work, True, self._loop.create_future())])
        self._trouble_since = self._clock.steady()
        await self._reuse_room()
        self.trouble = self._trouble_since = None
        log.info("the database can be written again")

    def _fail(self, group: list[Job], error: Exception) -> None:
        cause = str(error) if isinstance(error, Unavailable) else describe_error(error)
        if not (self.trouble or self.damage):
            self._trouble_since = self._clock.steady()
            log.error(
                "the database cannot be written; events are refused and sending stops",
                cause=cause,
                hint=self._hint,
            )
        self.trouble = cause if self.damage else f"the database cannot be written: {cause}"
        for job in group:
            job.error = Unavailable(self.trouble)

    def _finish(self, job: Job) -> None:
        if job.error is None and job.effects:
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
            # Its traceback leads back here. The cycle would keep a large request in memory.
            del job.error, job.done


def _do_together(jobs: Iterator[Job], sql: Sql, transaction: Transaction) -> int:
    """Do the first jobs by the work that they share, and return how many that has done."""
    if not (shared := (first := next(jobs)).shared):
        return 0
    alike, items = [first], [shared.item]
    for job in jobs:
        if not job.shared or job.shared.work != shared.work:
            break
        alike.append(job)
        items.append(job.shared.item)
    sql.run("SAVEPOINT job")
    sql.effects, sql.isolates = Effects(), False
    try:
        results = shared.work(transaction, items)
    except Exception as error:
        if sql.is_outage(error):
            raise
        if len(alike) > 1:
            log.warning("work that has failed together is done one by one", exc_info=error)
        results = ()
        for job in alike:
            job.shared = None
        sql.run("ROLLBACK TO job")
    sql.run("RELEASE job")
    first.effects = sql.effects if results else None
    for job, result in zip(alike, results, strict=False):
        job.result = result
    return len(results)
