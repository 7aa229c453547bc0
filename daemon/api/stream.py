"""The changes of an inbox, with its unread count, as server-sent events."""

import json
import random
from contextlib import aclosing, suppress

import anyio
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from daemon.api.authentication import Person, is_signed_in
from daemon.api.services import Services
from daemon.model.errors import Unavailable
from daemon.model.inbox import InboxState

_STALLED_SECONDS = 30.0


class CountStream(Response):
    """Streams one person's count. Unlike FastAPI's response, it drops a reader that stalls."""

    media_type = EventSourceResponse.media_type

    def __init__(self, person: Person, services: Services) -> None:
        self._person = person
        self._services = services
        self.status_code, self.background = 200, None
        # The second header keeps nginx from holding the events back.
        self.init_headers({"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_cancel_on_disconnect, receive, tasks.cancel_scope)
            with suppress(TimeoutError, Unavailable):
                await self._follow(send)
            tasks.cancel_scope.cancel()

    async def _follow(self, send: Send) -> None:
        async def write(chunk: bytes) -> None:
            with anyio.fail_after(_STALLED_SECONDS):
                await send({"type": "http.response.body", "body": chunk, "more_body": bool(chunk)})

        person, clock = self._person, self._services.clock
        counts = self._services.live_counts.follow(
            person.recipient.tenant,
            person.recipient.id,
            lambda tx: is_signed_in(tx, person, clock.now()),
        )
        # With jitter, so that a restart does not bring every browser back at once.
        await write(format_sse_event(retry=random.randint(5000, 7000)))
        async with aclosing(counts):
            shown = None
            async for state in counts:
                await write(KEEPALIVE_COMMENT if state is None else _event(shown, state))
                shown = state or shown
        await write(b"")


def _event(before: InboxState | None, state: InboxState) -> bytes:
    name = "changed" if before and before.unread == state.unread else "unread"
    data = json.dumps({"count": state.unread})
    return format_sse_event(event=f"notifications.{name}", data_str=data)


async def _cancel_on_disconnect(receive: Receive, stream: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    stream.cancel()
