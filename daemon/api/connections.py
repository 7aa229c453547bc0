"""Bounds HTTP connections: their number, and the time and size of what is not yet a request."""

import asyncio
import resource
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_SECONDS = 30.0
LINGER_SECONDS = 10.0
"""How long the rest of a refused request is read, so that its client gets to see the answer."""
LARGEST_HEADER = 64 * 1024
_MOST_PIPELINED = 32
_MOST_DISCARDED_CHUNKS = 20_000
_MOST_RESERVED = 4096


def descriptor_limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


class ConnectionLimit:
    """Keeps half the descriptors for sending, the database and the control socket.

    A new client is never turned away. Whoever has kept us waiting longest makes room for it.
    """

    def __init__(self) -> None:
        # Dicts, as sets that keep the oldest first.
        self._open: dict[BoundedProtocol, None] = {}
        self._waiting: dict[BoundedProtocol, None] = {}

    def add(self, connection: "BoundedProtocol") -> None:
        limit = descriptor_limit()
        most = limit - min(limit // 2, _MOST_RESERVED)
        while len(self._open) >= most:
            # If nearly all are busy they are live streams, which come back by themselves.
            oldest = next(iter(self._waiting if len(self._waiting) > most // 8 else self._open))
            self.remove(oldest)
            oldest.transport.abort()
        self._open[connection] = self._waiting[connection] = None

    def remove(self, connection: "BoundedProtocol") -> None:
        self._open.pop(connection, None)
        self._waiting.pop(connection, None)

    def note(self, connection: "BoundedProtocol", *, is_waiting: bool) -> None:
        """Note that from now on we wait for this client, or it waits for us."""
        self._waiting.pop(connection, None)
        if self._open.pop(connection, False) is None:
            self._open[connection] = None
            if is_waiting:
                self._waiting[connection] = None


class _ReplyTransport(NamedTuple):
    """What uvicorn uses of a transport for one reply, so that `close` can be replaced."""

    write: Callable[[bytes], None]
    is_closing: Callable[[], bool]
    close: Callable[[], None]


class BoundedProtocol(HttpToolsProtocol):
    """uvicorn's protocol, with the limits that it lacks."""

    def __init__(self, limit: ConnectionLimit, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limit = limit
        self._deadline: asyncio.TimerHandle | None = None
        self._is_in_request = self._is_in_body = False
        self._header_bytes = self._unparsed_bytes = self._discarded_chunks = 0

    @property
    def is_idle(self) -> bool:
        """Whether the next byte starts a request, and all earlier ones have been answered."""
        is_answered = self.cycle is None or self.cycle.response_complete
        return is_answered and not (self._is_in_request or self.flow.write_paused)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._limit.add(self)
        self._close_in(HEADER_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._clear_deadline()
        self._limit.remove(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # The parser gathers a header or trailer that never ends without telling us.
        self._unparsed_bytes += len(data)
        self._unset_keepalive_if_required()
        self._parse(data)
        if self._unparsed_bytes > LARGEST_HEADER:
            self._refuse_headers()
        elif self.cycle is None or self.cycle.response_complete:
            # Any byte, a blank line too, has stopped uvicorn's keep-alive timer.
            self._close_in(HEADER_SECONDS)

    def _parse(self, data: bytes) -> None:
        """Feed the parser. It skips the body of a request that offers to upgrade, as that of
        `curl --http2` does, so a new parser reads such a request again without the offer."""
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as upgrade:
                if self.parser.get_method() == b"CONNECT":
                    return self.send_400_response("This is no proxy.")
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += (b"%b: %b" % header for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join([*lines, b"", b""])

    def on_message_begin(self) -> None:
        if self.transport.is_closing():
            raise OverflowError("a request follows the connection's last")
        if len(self.pipeline) >= _MOST_PIPELINED:
            raise OverflowError("too many requests without waiting for an answer")
        self._is_in_request = True
        self._header_bytes = self._discarded_chunks = 0
        super().on_message_begin()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._header_bytes += len(name) + len(value) + len(": \r\n")
        if self._header_bytes + len(self.url) > LARGEST_HEADER:
            self._refuse_headers()
            raise OverflowError("the headers are too large")
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._clear_deadline()
        self._unparsed_bytes, self._is_in_body = 0, True
        super().on_headers_complete()
        if self.expect_100_continue:
            # After a refusal the body may or may not follow. Caddy 2.6 sends the next request
            # instead, perhaps another client's, which we would discard as that body.
            self.cycle.keep_alive = False
        if not self.cycle.keep_alive:
            transport = self.transport
            lingering = _ReplyTransport(transport.write, transport.is_closing, self._close_if_read)
            self.cycle.transport = cast(asyncio.Transport, lingering)

    def _close_if_read(self) -> None:
        """Close, unless a refused body is still arriving.

        That would reset the connection, and a proxy would answer 502 in place of the refusal.
        """
        if not (self._is_in_body and self.cycle.response_complete):
            self.transport.close()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        self._discarded_chunks += self.cycle.response_complete
        if self._discarded_chunks > _MOST_DISCARDED_CHUNKS:
            raise OverflowError("a refused body goes on and on")
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._clear_deadline()
        self._is_in_request = self._is_in_body = False
        self._limit.note(self, is_waiting=self.cycle.response_complete)
        super().on_message_complete()
        self.cycle.transport = self.transport
        if self.cycle.response_complete and not self.cycle.keep_alive:
            self.transport.close()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete:
            self._limit.note(self, is_waiting=True)
            if self._is_in_body:
                self._close_in(LINGER_SECONDS)

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def _refuse_headers(self) -> None:
        self.send_400_response(f"The request's headers are larger than {LARGEST_HEADER:,} bytes.")

    def _close_in(self, seconds: float) -> None:
        """Set the deadline, unless there is one: dripping must not put it off."""
        if self._deadline is None:
            self._deadline = self.loop.call_later(seconds, self.transport.abort)

    def _clear_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
