"""Keeps connections open between mails, briefly. The daemon's `concurrency` bounds how many."""

import asyncio
from collections import deque
from collections.abc import Callable

from daemon.channels import Outcome
from daemon.channels.email.connection import Connection, Mail


class Pool:
    def __init__(self, new_connection: Callable[[], Connection], idle_timeout: float) -> None:
        self._new_connection = new_connection
        self._idle_timeout = idle_timeout
        # Each with the time at which it is to be closed, soonest first.
        self._idle: deque[tuple[float, Connection]] = deque()
        # A timer, not `Channel.run`: an instance that a reload replaced still sends, but not runs.
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False

    async def send(self, mail: Mail) -> Outcome:
        if self._idle:
            # The latest, so that those which a burst left over run out.
            _, connection = self._idle.pop()
            outcome = await self._send_on(connection, mail)
            if not connection.went_stale:
                return outcome
        return await self._send_on(self._new_connection(), mail)

    def close(self) -> None:
        self._closed = True
        if self._timer:
            self._timer.cancel()
        while self._idle:
            self._idle.pop()[1].quit()

    async def _send_on(self, connection: Connection, mail: Mail) -> Outcome:
        outcome = await connection.send(mail)
        if self._closed or not connection.is_reusable:
            connection.quit()
        else:
            self._idle.append((asyncio.get_running_loop().time() + self._idle_timeout, connection))
            if not self._timer:
                self._close_expired()
        return outcome

    def _close_expired(self) -> None:
        loop = asyncio.get_running_loop()
        while self._idle and self._idle[0][0] <= loop.time():
            self._idle.popleft()[1].quit()
        self._timer = loop.call_at(self._idle[0][0], self._close_expired) if self._idle else None
