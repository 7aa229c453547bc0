"""Writes commands to an SMTP connection that is open, and reads the replies, several at a time.

aiosmtplib, which connects and logs in, drops the second of two replies in one packet.
"""

import asyncio
import re
from typing import NamedTuple, cast

from aiosmtplib import SMTPServerDisconnected

_LONGEST_REPLY = 32_768
_REPLY_LINE = re.compile(rb"([0-9]{3})(-?)(.*)")


class Reply(NamedTuple):
    code: int
    text: str


class Exchange(asyncio.Protocol):
    """Matches replies to commands by counting them. A reply that nothing asked for ends it."""

    def __init__(self, transport: asyncio.BaseTransport) -> None:
        self.replies: list[Reply] = []
        """Those that have come for the latest `read`."""
        self._transport = cast(asyncio.Transport, transport)
        self._loop = asyncio.get_running_loop()
        self._wanted = 0
        self._unread = b""
        self._lines: list[bytes] = []
        self._size = 0
        self._waiter: asyncio.Future[None] | None = None
        self._is_full = False
        self._failure: Exception | None = None
        transport.set_protocol(self)

    @property
    def is_open(self) -> bool:
        return not (self._failure or self._transport.is_closing())

    async def read(self, count: int, deadline: float | None = None) -> None:
        """Wait for so many `replies`. Call it straight after `write`.

        Raises if the connection ends first, or the loop's clock reaches `deadline`.
        """
        self.replies, self._wanted = [], count
        timer = deadline and self._loop.call_at(deadline, self._fail, TimeoutError())
        try:
            await self._wait()
        finally:
            if timer:
                timer.cancel()
        if len(self.replies) < count:
            self._check_open()

    def write(self, data: bytes) -> None:
        self._check_open()
        self._transport.write(data)

    async def drain(self) -> None:
        """Wait until there is room for more."""
        if self._is_full and self.is_open:
            await self._wait()
        self._check_open()

    def abort(self) -> None:
        self._fail(SMTPServerDisconnected("Connection lost"))

    def data_received(self, data: bytes) -> None:
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            if not self._failure:
                self._read_line(line)
        if self._size + len(self._unread) > _LONGEST_REPLY:
            self._fail(ConnectionError("Response too long"))

    def connection_lost(self, exc: Exception | None) -> None:
        self._failure = self._failure or SMTPServerDisconnected("Connection lost")
        self._wake()

    def pause_writing(self) -> None:
        self._is_full = True

    def resume_writing(self) -> None:
        self._is_full = False
        if len(self.replies) == self._wanted:
            self._wake()

    def _read_line(self, line: bytes) -> None:
        self._size += len(line)
        if self._size > _LONGEST_REPLY:
            self._fail(ConnectionError("Response too long"))
        elif not (found := _REPLY_LINE.fullmatch(line)):
            self._fail(ConnectionError(f"Malformed SMTP response line: {_decoded(line)}"))
        elif len(self.replies) == self._wanted:
            self._fail(SMTPServerDisconnected(f"the server said, unasked: {_decoded(line)}"))
        else:
            self._lines.append(found[3].strip())
            if not found[2]:
                self.replies.append(Reply(int(found[1]), _decoded(b"\n".join(self._lines))))
                self._lines, self._size = [], 0
                if len(self.replies) == self._wanted:
                    self._wake()

    def _check_open(self) -> None:
        if not self.is_open:
            raise self._failure or SMTPServerDisconnected("Connection lost")

    def _fail(self, error: Exception) -> None:
        if not self._failure:
            self._failure = error
            # An orderly close would wait for a server that has stopped reading.
            self._transport.abort()
            self._wake()

    def _wait(self) -> "asyncio.Future[None]":
        self._waiter = self._loop.create_future()
        return self._waiter

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")
