"""Accepts the most common request, one small event from a key, without a task or ASGI's layers.

Those cost more than storing the event. Only a success is decided here: a request that is in any
way unusual or wrong has changed nothing, and goes to the application like every other.
"""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from daemon.api.authentication import bearer_token, header_text
from daemon.api.authorization import authorize
from daemon.api.bodies import parse_json, validated
from daemon.api.connections import BoundedProtocol, ConnectionLimit
from daemon.api.problems import problem_of
from daemon.api.routes.publishing import EVENTS_PATH, checked_key, reply_to_event
from daemon.api.services import Services
from daemon.api.submissions import EVENT
from daemon.model.access import Permission
from daemon.routing.publisher import Receipt

_LARGEST_BODY = 8192
# With any other, the body may be a form or in another charset.
_JSON_TYPES = {
    *(None, b"application/json", b"application/json; charset=utf-8"),
    b"application/x-www-form-urlencoded",
}
_REPLY = (
    b"HTTP/1.1 202 Accepted\r\ncontent-length: %d\r\ncontent-type: application/json\r\n%b\r\n%b"
)


class FastPathProtocol(BoundedProtocol):
    """Holds back the task for `POST /v1/events` until all that has come with it is parsed."""

    def __init__(self, services: Services, limit: ConnectionLimit, **arguments: Any) -> None:
        super().__init__(limit, **arguments)
        self._services = services
        self._is_parsing = False
        self._held_back: RequestResponseCycle | None = None

    def data_received(self, data: bytes) -> None:
        self._is_parsing = True
        try:
            super().data_received(data)
        finally:
            self._is_parsing = False
        if cycle := self._held_back:
            self._held_back = None
            if accepting := self._start_accepting(cycle):
                self.tasks.add(accepting)  # type: ignore[arg-type]  # Shutting down waits for it.
                accepting.add_done_callback(partial(self._finish, cycle))
            else:
                self._start_asgi_task(cycle, self.app)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        scope = cycle.scope
        if self._is_parsing and scope["path"] == EVENTS_PATH and scope["method"] == "POST":
            self._held_back = cycle
        else:
            super()._start_asgi_task(cycle, app)

    def _start_accepting(
        self, cycle: RequestResponseCycle
    ) -> "asyncio.Future[Receipt | None] | None":
        if cycle.more_body or len(cycle.body) > _LARGEST_BODY or self.flow.write_paused:
            return None
        headers = dict(reversed([*cycle.scope["headers"]]))  # Of two, the first counts.
        if b"origin" in headers or headers.get(b"content-type") not in _JSON_TYPES:
            return None
        with suppress(Exception):
            token = bearer_token(headers.get(b"authorization", b"").decode("latin-1"))
            tenant = header_text(headers.get(b"tidings-tenant", b"").decode("latin-1"))
            key = None if token is None else self._services.keys.find(token)
            return self._services.publisher.offer(
                authorize(key, Permission.PUBLISH, tenant).origin,
                validated(EVENT, parse_json(bytes(cycle.body))),
                checked_key(headers.get(b"idempotency-key", b"").decode("latin-1")),
            )
        return None

    def _finish(self, cycle: RequestResponseCycle, done: "asyncio.Future[Receipt | None]") -> None:
        self.tasks.discard(done)
        if done.cancelled():
            return
        if isinstance(error := done.exception(), Exception):
            self._start_asgi_task(cycle, problem_of(error))
        elif (receipt := done.result()) is None:
            self._start_asgi_task(cycle, self.app)
        elif not self.transport.is_closing():
            body, ending = reply_to_event(receipt), b"connection: close\r\n"
            self.transport.write(_REPLY % (len(body), b"" if cycle.keep_alive else ending, body))
            cycle.response_started = cycle.response_complete = True
            if not cycle.keep_alive:
                self.transport.close()
            self.on_response_complete()
