"""SMTP and HTTP servers that only count. `daemon.testing`'s would be the bottleneck."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple, cast

import anyio

from benchmarks.programs import TIMEOUT_SECONDS

ROUND_TRIP_SECONDS = 0.02
_SUBJECT = re.compile(rb"^Subject: *(.*)\r", re.MULTILINE)
_RECIPIENT = re.compile(rb"<(.*)>")
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_SMTP_REPLIES = {
    b"EHLO": b"250-sink\r\n250-PIPELINING\r\n250 8BITMIME\r\n",
    b"DATA": b"354 go on\r\n",
    b"QUIT": b"221 bye\r\n",
}


class Arrival(NamedTuple):
    address: bytes
    subject: bytes = b""


class Sink:
    def __init__(self, delay: float) -> None:
        self.port = 0
        self.delay = delay
        """Seconds before it answers each mail."""
        self.arrivals: dict[Arrival, int] = {}
        """Each arrival's position in the order of arrival. Duplicates are ignored."""
        self.open: set[asyncio.Transport] = set()
        self.most_open = 0
        self._wanted, self._enough = 0, asyncio.Event()

    def record(self, arrival: Arrival) -> None:
        self.arrivals.setdefault(arrival, len(self.arrivals))
        if len(self.arrivals) >= self._wanted:
            self._enough.set()

    async def wait_for(self, count: int) -> None:
        self._wanted, self._enough = count, asyncio.Event()
        if len(self.arrivals) < count:
            with anyio.move_on_after(TIMEOUT_SECONDS):
                await self._enough.wait()
        if len(self.arrivals) < count:
            raise RuntimeError(f"only {len(self.arrivals):,} of {count:,} arrived")


class _Session(asyncio.Protocol):
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._sink.open.add(self._transport)
        self._sink.most_open = max(self._sink.most_open, len(self._sink.open))

    def connection_lost(self, exc: Exception | None) -> None:
        self._sink.open.remove(self._transport)

    def _reply(self, data: bytes) -> None:
        if data and not self._transport.is_closing():
            self._transport.write(data)


class Smtp(_Session):
    _in_data = False
    _recipient = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._reply(b"220 sink\r\n")

    def data_received(self, data: bytes) -> None:
        self._unread += data
        replies = b""
        while (end := b"\r\n.\r\n" if self._in_data else b"\r\n") in self._unread:
            piece, _, self._unread = self._unread.partition(end)
            replies += self._record_mail(piece) if self._in_data else self._handle_command(piece)
        self._reply(replies)

    def _handle_command(self, command: bytes) -> bytes:
        verb = command[:4].upper()
        self._in_data = verb == b"DATA"
        if verb == b"RCPT" and (recipient := _RECIPIENT.search(command)):
            self._recipient = recipient[1]
        return _SMTP_REPLIES.get(verb, b"250 ok\r\n")

    def _record_mail(self, content: bytes) -> bytes:
        self._in_data, subject = False, _SUBJECT.search(content)
        self._sink.record(Arrival(self._recipient, subject[1] if subject else b""))
        if not self._sink.delay:
            return b"250 ok\r\n"
        asyncio.get_running_loop().call_later(self._sink.delay, self._reply, b"250 ok\r\n")
        return b""


class DistantSmtp(Smtp):
    """Answers as if each round trip took `ROUND_TRIP_SECONDS`."""

    def _reply(self, data: bytes) -> None:
        if data:
            asyncio.get_running_loop().call_later(ROUND_TRIP_SECONDS, super()._reply, data)


class DistantSmtpWithoutPipelining(DistantSmtp):
    def _reply(self, data: bytes) -> None:
        super()._reply(data.replace(b"250-PIPELINING\r\n", b""))


class Http(_Session):
    def data_received(self, data: bytes) -> None:
        self._unread += data
        head, ended, body = self._unread.partition(b"\r\n\r\n")
        if ended and (length := _LENGTH.search(head)) and len(body) >= int(length[1]):
            self._unread = b""
            self._sink.record(Arrival(head.split(maxsplit=2)[1]))
            self._reply(b"HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n")


@asynccontextmanager
async def sink_for(
    protocol: Callable[[Sink], asyncio.Protocol], delay: float = 0
) -> AsyncIterator[Sink]:
    sink, loop = Sink(delay), asyncio.get_running_loop()
    server = await loop.create_server(lambda: protocol(sink), "127.0.0.1", 0, backlog=4096)
    sink.port = server.sockets[0].getsockname()[1]
    try:
        yield sink
    finally:
        server.close()
        for transport in list(sink.open):
            transport.abort()
