"""A stand-in for anything that takes HTTP requests, and answers as it is told to."""

import asyncio
import base64
import hmac
import json
import secrets
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from daemon.testing.faults import Fault
from daemon.testing.http_server import HttpStandIn

_CLOCK_TOLERANCE = 300


class ScriptedStandIn(HttpStandIn):
    """An HTTP server that answers by `take`, unless it has a `fault` or a scripted answer."""

    def __init__(self) -> None:
        super().__init__()
        self.fault: Fault | None = None
        self.requests = 0
        """How many came, whatever became of them."""
        self._answers: deque[web.Response] = deque()

    def answer_next(
        self, status: int, body: str = "", headers: Mapping[str, str] | None = None
    ) -> None:
        """Give this answer to one request, which is not taken. Calls queue up."""
        self._answers.append(web.Response(status=status, text=body, headers=headers))

    def take(self, request: web.BaseRequest, body: bytes) -> web.Response:
        raise NotImplementedError

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        body = await request.read()
        self.requests += 1
        if self._answers:
            return self._answers.popleft()
        match self.fault:
            case Fault.FAIL:
                return web.Response(status=503, text="Service Unavailable")
            case Fault.THROTTLE:
                return web.Response(status=429, headers={"Retry-After": "1"})
            case Fault.HANG:
                await asyncio.Event().wait()
        response = self.take(request, body)
        if self.fault is Fault.CUT and request.transport:
            request.transport.abort()
        return response


@dataclass(frozen=True, slots=True)
class ReceivedRequest:
    method: str
    path: str
    """With the query, as it was on the wire."""
    headers: Mapping[str, str]
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class WebhookStandIn(ScriptedStandIn):
    """A server that takes any request; if `signed`, only with a Standard Webhooks signature."""

    def __init__(self, *, signed: bool = False) -> None:
        super().__init__()
        self.received: list[ReceivedRequest] = []
        self.path = f"/hooks/{secrets.token_urlsafe(18)}"
        self._key = secrets.token_bytes(32) if signed else None

    @property
    def settings(self) -> dict[str, Any]:
        """The config table of a `webhook` channel that sends here."""
        table = {"type": "webhook", "url": self.url + self.path}
        if self._key:
            table["secret"] = f"whsec_{base64.b64encode(self._key).decode()}"
        return table

    def take(self, request: web.BaseRequest, body: bytes) -> web.Response:
        if self._key and not _is_signed(self._key, request.headers, body):
            return web.Response(status=401, text="bad signature")
        self.received.append(
            ReceivedRequest(request.method, request.raw_path, request.headers, body)
        )
        return web.Response(text="ok")


def _is_signed(key: bytes, headers: Mapping[str, str], body: bytes) -> bool:
    timestamp = headers.get("webhook-timestamp", "")
    if not timestamp.isdecimal() or abs(time.time() - int(timestamp)) > _CLOCK_TOLERANCE:
        return False
    signed = b".".join([headers.get("webhook-id", "").encode(), timestamp.encode(), body])
    expected = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    return f"v1,{expected}" in headers.get("webhook-signature", "").split()
