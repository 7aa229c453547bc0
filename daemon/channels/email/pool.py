"""The connections to one relay: reused between mails, and kept within the relay's limits.

The daemon's `concurrency` is the upper bound. Where the relay allows fewer, mails wait here.
"""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakSet

from tenacity import AsyncRetrying, retry_if_result

from daemon.channels import Outcome, Scope
from daemon.channels.email.connection import Connection, Mail
from daemon.channels.email.limits import RelayLimits
from daemon.channels.email.relay import Relay
from daemon.channels.email.replies import Limit

_RECONNECT_SECONDS = 0.2
_NO_FREE_CONNECTION = Outcome.throttled(
    "every connection that the server allows is busy", wait=1.0, scope=Scope.CHANNEL
)
# After a reload, the old instance's connections count at the relay too.
_pools: WeakSet["Pool"] = WeakSet()


@dataclass(eq=False, slots=True)
class _Job:
    mail: Mail
    wait_until: float
    """When to stop waiting for a connection, on the loop's clock."""
    connection: Connection | None = None
    assigned: asyncio.Event | None = None
    has_paused: bool = False


class Pool:
    def __init__(self, relay: Relay) -> None:
        settings = self._settings = relay.settings
        self.limits = RelayLimits(settings.mails_per_connection)
        self._relay = relay
        self._server = settings.host, settings.server_port
        # Most of `timeout` is left for the mail, so that waiting cannot turn into a fault.
        self._longest_wait = min(settings.connect_timeout, settings.timeout / 20)
        self._busy: set[Connection] = set()
        # Each with the time at which it is to be closed, soonest first.
        self._idle: deque[tuple[float, Connection]] = deque()
        self._waiting: deque[_Job] = deque()
        # A timer, not `Channel.run`: an instance that a reload replaced still sends, but not runs.
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False

    async def send(self, mail: Mail) -> Outcome:
        """Send `mail`, going on over another connection if only the connection was the problem."""
        job = _Job(mail, asyncio.get_running_loop().time() + self._longest_wait)
        try:
            # The first try is outside tenacity, whose set-up would cost every mail.
            return await self._try(job) or await self._retry(job)
        finally:
            self._release(job)

    def close(self) -> None:
        self._closed = True
        if self._timer:
            self._timer.cancel()
        while self._idle:
            self._quit(self._idle.pop()[1])

    async def _retry(self, job: _Job) -> Outcome:
        """Try until there is an outcome. Each try uses up a connection or lowers a limit."""
        retrying = AsyncRetrying(retry=retry_if_result(lambda outcome: outcome is None))
        outcome: Outcome = await retrying(self._try, job)
        return outcome

    async def _try(self, job: _Job) -> Outcome | None:
        """Return the outcome, or `None` if the mail has not left and is to be tried again."""
        if not (connection := job.connection or await self._acquire(job)):
            return _NO_FREE_CONNECTION
        outcome = await connection.send(job.mail)
        self.limits.largest_mail = connection.largest_mail or self.limits.largest_mail
        if connection.limit_met is Limit.CONNECTIONS:
            return await self._after_too_many_connections(job, outcome)
        if connection.limit_met is Limit.MAILS:
            self.limits.lower_mails(connection.mails - 1)
            self.limits.note_close()
        elif not connection.went_stale:
            return outcome
        self._reconnect(job)
        return None

    async def _after_too_many_connections(self, job: _Job, fault: Outcome) -> Outcome | None:
        # Those still being opened count: if all are refused, the last finds itself alone.
        others = len(self._busy) - 1 + len(self._idle)
        has_time = asyncio.get_running_loop().time() < job.wait_until
        if self.limits.may_count_closed and has_time and not (others and job.has_paused):
            job.has_paused = True
            self._reconnect(job)
            await asyncio.sleep(min(_RECONNECT_SECONDS, self._longest_wait))
            return None
        if others:
            self.limits.lower_connections(others)
            self._release(job)
            return None
        if self.limits.may_count_closed or any(map(self._competes_with, _pools)):
            return Outcome.throttled(fault.detail, wait=1.0, scope=Scope.CHANNEL)
        self.limits.end_hold()  # The refusals were not about our number of connections.
        return fault

    def _competes_with(self, other: "Pool") -> bool:
        connections = [*other._busy, *(connection for _, connection in other._idle)]
        return other is not self and other._server == self._server and bool(connections)

    async def _acquire(self, job: _Job) -> Connection | None:
        """Wait in line for a connection. Return `None` if none came free in time."""
        self._waiting.append(job)
        self._assign()
        if not job.connection:
            job.assigned = asyncio.Event()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(job.wait_until):
                    await job.assigned.wait()
        return job.connection

    def _assign(self) -> None:
        while self._waiting and (self._idle or self._may_open()):
            job = self._waiting.popleft()
            # The latest, so that those which a burst left over run out.
            job.connection = self._idle.pop()[1] if self._idle else self._new_connection()
            self._busy.add(job.connection)
            if job.assigned:
                job.assigned.set()

    def _may_open(self) -> bool:
        working = sum(connection.mails > 0 for connection in self._busy)
        return len(self._busy) < self.limits.connections(working)

    def _new_connection(self) -> Connection:
        _pools.add(self)
        return Connection(self._relay)

    def _reconnect(self, job: _Job) -> None:
        """Give `job` a new connection in place of its closed one, ahead of those who wait."""
        assert job.connection
        self._busy.remove(job.connection)
        job.connection = self._new_connection()
        self._busy.add(job.connection)

    def _release(self, job: _Job) -> None:
        connection, job.connection = job.connection, None
        if connection is None:
            with suppress(ValueError):
                self._waiting.remove(job)
            return
        self._busy.remove(connection)
        has_room = connection.mails < self.limits.mails_per_connection
        if connection.is_reusable and has_room and not self._closed:
            closes_at = asyncio.get_running_loop().time() + self._settings.idle_timeout
            self._idle.append((closes_at, connection))
        else:
            self._quit(connection)
        self._assign()
        if not self._timer:
            self._close_expired()

    def _quit(self, connection: Connection) -> None:
        if connection.is_open:
            self.limits.note_close()
        connection.quit()

    def _close_expired(self) -> None:
        loop = asyncio.get_running_loop()
        while self._idle and self._idle[0][0] <= loop.time():
            self._quit(self._idle.popleft()[1])
        self._timer = loop.call_at(self._idle[0][0], self._close_expired) if self._idle else None
