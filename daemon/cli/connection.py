"""One HTTP exchange with the daemon, over TCP, TLS or the control socket.

It uses `http.client`, since importing httpx would take longer than all else in `tidings send`.
"""

import re
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, IncompleteRead
from ssl import SSLContext, SSLEOFError, create_default_context
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from daemon.cli.failure import Unreachable, UsageError

CONNECT_SECONDS = 10.0
CHUNK_BYTES = 2**16


class Endpoint(NamedTuple):
    name: str
    """The URL or the socket's path, for messages."""
    new_connection: Callable[[], HTTPConnection]
    path_prefix: str = ""


class Body(NamedTuple):
    size: int
    chunks: Iterable[bytes]

    @classmethod
    def of(cls, content: bytes) -> "Body":
        # In chunks, since a socket's timeout is for all of one write.
        starts = range(0, len(content), CHUNK_BYTES)
        return cls(len(content), (content[start : start + CHUNK_BYTES] for start in starts))


class Response:
    """A response whose body is not yet read. Reading it may raise `Unreachable`."""

    def __init__(self, raw: HTTPResponse, endpoint: Endpoint) -> None:
        self.status, self.reason = raw.status, raw.reason
        self.content_type = raw.getheader("Content-Type", "")
        self._raw = raw
        self._endpoint = endpoint

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        with _reaching(self._endpoint):
            while chunk := self._raw.read(CHUNK_BYTES):
                yield chunk
            if self._raw.length:
                raise IncompleteRead(b"")


def url_endpoint(url: str) -> Endpoint:
    """Return the endpoint at `url`, or raise `UsageError`."""
    with suppress(ValueError, HTTPException):
        return _parse_url(url.strip())
    raise UsageError("--url must look like https://notify.example.org, without a login or query")


def socket_endpoint(name: str, address: str) -> Endpoint:
    return Endpoint(name, lambda: _UnixConnection(address))


@contextmanager
def exchange(
    endpoint: Endpoint,
    method: str,
    target: str,
    headers: Mapping[str, bytes],
    body: Body | None,
    seconds: float | None,
) -> Iterator[Response]:
    """Send a request on a new connection, and yield the response or raise `Unreachable`.

    `seconds` is the longest wait for each read or write.
    """
    length = {"Content-Length": b"%d" % body.size} if body else {}
    with closing(endpoint.new_connection()) as connection:
        with _reaching(endpoint):
            connection.connect()
            connection.sock.settimeout(seconds)
            # A server may refuse a request and close before it has read the whole body.
            with suppress(ConnectionError, SSLEOFError):
                path = endpoint.path_prefix + target
                connection.request(method, path, body and body.chunks, {**headers, **length})
            raw = connection.getresponse()
        with raw:
            yield Response(raw, endpoint)


def _parse_url(url: str) -> Endpoint:
    parts = urlsplit(url)
    host, is_secure = parts.hostname, parts.scheme == "https"
    if parts.scheme not in ("http", "https") or not host or "@" in parts.netloc or parts.query:
        raise ValueError
    if not url.isprintable():
        raise ValueError
    if not host.isascii():
        import idna  # Python's own codec follows the standard of 2003.

        host = idna.encode(host).decode()
    host.encode("idna")  # As the resolver will: it refuses an empty or overlong label.
    default_port = HTTPSConnection.default_port if is_secure else HTTPConnection.default_port
    port = default_port if parts.port is None else parts.port

    def new_connection() -> HTTPConnection:
        if is_secure:
            return HTTPSConnection(host, port, timeout=CONNECT_SECONDS, context=_tls_context())
        return HTTPConnection(host, port, timeout=CONNECT_SECONDS)

    new_connection()  # It checks the host's characters.
    return Endpoint(url, new_connection, quote(parts.path.rstrip("/"), safe="/%!$&'()*+,;=:@"))


@cache
def _tls_context() -> SSLContext:
    return create_default_context()  # The system's authorities, so that a private one works.


class _UnixConnection(HTTPConnection):
    def __init__(self, address: str) -> None:
        super().__init__("tidings")
        self._address = address

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(CONNECT_SECONDS)
        self.sock.connect(self._address)


@contextmanager
def _reaching(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException) as error:
        raise Unreachable(f"no answer from {endpoint.name}: {_cause(error)}") from None


def _cause(error: OSError | HTTPException) -> str:
    if isinstance(error, IncompleteRead):
        return "the connection closed before the end of the answer"
    if isinstance(error, OSError):
        return re.sub(r"^\[Errno -?\d+\] ", "", str(error)) or type(error).__name__
    return "what came back is not HTTP"
