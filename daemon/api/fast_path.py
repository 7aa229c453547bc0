"""Accepts the most common request, one small event from a key, without uvicorn's and ASGI's layers.

Those cost more than storing the event. A request whose form, key or body is unusual or wrong
goes to the ordinary parser and the application like all others.
"""

import asyncio
import re
from typing import Any, NamedTuple

from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from daemon.api.authentication import bearer_token
from daemon.api.authorization import authorize
from daemon.api.bodies import parse_json, validated
from daemon.api.connections import BoundedProtocol, ConnectionLimit
from daemon.api.problems import problem_of
from daemon.api.routes.publishing import EVENTS_PATH, checked_key, reply_to_event
from daemon.api.services import Services
from daemon.api.submissions import EVENT
from daemon.model.access import Permission
from daemon.routing.publisher import Receipt
from daemon.routing.submission import Submission
from daemon.routing.validation import Origin

_LARGEST_REQUEST = 8192
# Far stricter than HTTP, so that no other parser could read it differently.
_HEAD = re.compile(
    rb"POST %b HTTP/1\.([01])\r\n((?:[A-Za-z0-9-]++: [!-~][ -~]*+(?<! )\r\n)++)\r\n"
    % EVENTS_PATH.encode()
)
_HEADER = re.compile(r"([^:]+): (.+)\r\n")
_UNUSUAL_HEADERS = {"expect", "origin", "proxy-connection", "transfer-encoding", "upgrade"}
# With any other, the body may have files or be in another charset.
_JSON_TYPES = {
    *(None, "application/json", "application/json; charset=utf-8"),
    "application/x-www-form-urlencoded",
}
_IS_KEPT_ALIVE = {(b"1", ""): True, (b"1", "keep-alive"): True, (b"1", "close"): False}
_IS_KEPT_ALIVE |= {(b"0", ""): False, (b"0", "close"): False}


class _Request(NamedTuple):
    headers: dict[str, str]
    body: bytes
    is_kept_alive: bool


def _parse(data: bytes) -> _Request | None:
    """Return the request if these bytes are exactly one, in the plainest form."""
    if len(data) > _LARGEST_REQUEST or not (head := _HEAD.match(data)):
        return None
    lines, body = _HEADER.findall(head[2].decode()), data[head.end() :]
    headers = {name.lower(): value for name, value in lines}
    is_kept_alive = _IS_KEPT_ALIVE.get((head[1], headers.get("connection", "").lower()))
    if (
        len(headers) < len(lines)
        or is_kept_alive is None
        or headers.get("content-length") != str(len(body))
        or headers.get("content-type") not in _JSON_TYPES
        or not _UNUSUAL_HEADERS.isdisjoint(headers)
    ):
        return None
    return _Request(headers, body, is_kept_alive)


class FastPathProtocol(BoundedProtocol):
    """Tries each request that comes whole on an idle connection, before the parser sees it."""

    def __init__(self, services: Services, limit: ConnectionLimit, **arguments: Any) -> None:
        super().__init__(limit, **arguments)
        self._services = services
        self._offered: tuple[Origin, Submission, str | None] | None = None
        """The event that is being accepted, with its idempotency key."""
        self._later = b""
        """What has come meanwhile."""
        self._is_kept_alive = True
        self._is_stopping = False
        self._answered_at = 0.0

    def data_received(self, data: bytes) -> None:
        if self._offered:
            self._later += data
            self.flow.pause_reading()
        elif not (self.is_idle and self._start_accepting(data)):
            super().data_received(data)

    def shutdown(self) -> None:
        self._is_stopping = True
        if not self._offered:
            super().shutdown()

    def timeout_keep_alive_handler(self) -> None:
        """Close, unless there was a request since the timer was set: setting it is slow."""
        rest = self._answered_at + self.timeout_keep_alive - self.loop.time()
        if self._offered or rest > 0:
            self._close_when_idle(self.timeout_keep_alive if self._offered else rest)
        else:
            super().timeout_keep_alive_handler()

    def _start_accepting(self, data: bytes) -> bool:
        if not (request := _parse(data)):
            return False
        headers, services = request.headers, self._services
        try:
            token = bearer_token(headers.get("authorization", ""))
            key = None if token is None else services.keys.find(token)
            offered = (
                authorize(key, Permission.PUBLISH, headers.get("tidings-tenant", "")).origin,
                validated(EVENT, parse_json(request.body)),
                checked_key(headers.get("idempotency-key")),
            )
        except Exception:
            return False  # The application says what is wrong.
        if (accepting := services.publisher.offer(*offered)) is None:
            return False
        self._offered, self._is_kept_alive = offered, request.is_kept_alive
        self._clear_deadline()
        self._limit.note(self, is_waiting=False)
        self._answer_when_done(accepting)
        return True

    def _answer_when_done(self, accepting: "asyncio.Future[Any]") -> None:
        self.tasks.add(accepting)  # type: ignore[arg-type]  # Shutting down waits for these.
        accepting.add_done_callback(self._finish)

    def _finish(self, accepting: "asyncio.Future[Receipt | None]") -> None:
        self.tasks.discard(accepting)
        if accepting.cancelled() or not self._offered:
            return
        if isinstance(error := accepting.exception(), Exception):
            problem = problem_of(error)
            headers = b"".join(b"%b: %b\r\n" % header for header in problem.raw_headers)
            self._reply(problem.status_code, headers, bytes(problem.body))
        elif receipt := accepting.result():
            body = reply_to_event(receipt)
            headers = b"content-length: %d\r\ncontent-type: application/json\r\n" % len(body)
            self._reply(202, headers, body)
        else:
            origin, event, key = self._offered
            publishing = self._services.publisher.publish(origin, [event], idempotency_key=key)
            self._answer_when_done(self.loop.create_task(publishing))
            return
        later, self._offered, self._later = self._later, None, b""
        if later and not self.transport.is_closing():
            self.flow.resume_reading()
            super().data_received(later)

    def _reply(self, status: int, headers: bytes, body: bytes) -> None:
        if self.transport.is_closing():
            return
        is_last = self._is_stopping or not self._is_kept_alive
        ending = b"connection: close\r\n\r\n" if is_last else b"\r\n"
        self.transport.write(b"".join([STATUS_LINE[status], headers, ending, body]))
        self._limit.note(self, is_waiting=True)
        self._answered_at = self.loop.time()
        if is_last:
            self.transport.close()
        elif self.timeout_keep_alive_task is None:
            self._close_when_idle(self.timeout_keep_alive)

    def _close_when_idle(self, seconds: float) -> None:
        handler = self.timeout_keep_alive_handler
        self.timeout_keep_alive_task = self.loop.call_later(seconds, handler)
