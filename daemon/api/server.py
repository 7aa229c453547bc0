"""Serves the application on the TCP port and on the control socket."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path

import anyio
import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from daemon.api.authentication import CONTROL
from daemon.api.connections import BoundedProtocol, ConnectionLimit
from daemon.config.settings import HostPort
from daemon.model.errors import CannotStart
from daemon.ops.state_dir import socket_address

_BACKLOG = 4096
_LAST_REQUEST_SECONDS = 1.0
# Longer than a proxy's or client's usual idle time, so that we never close what they just reused.
_KEEP_ALIVE_SECONDS = 130
# The kernel drops a peer that takes nothing for this long: a dead or stalled stream.
_STALLED_MS = 60_000


@contextmanager
def listening(address: HostPort) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server(
            address, family=family, backlog=_BACKLOG, dualstack_ipv6=address.host == "::"
        )
    except OSError as error:
        raise CannotStart(f"server.listen: cannot listen on {address}: {error.strerror}") from None
    with listener:
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALLED_MS)
        yield listener


@contextmanager
def control_listener(path: Path) -> Iterator[socket.socket]:
    """Bind the control socket, with mode 0600 before it listens: its clients are admins."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            path.unlink(missing_ok=True)
            with socket_address(path) as address:
                listener.bind(address)
            path.chmod(0o600)
        except OSError as error:
            raise CannotStart(f"cannot make the control socket {path}: {error}") from None
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


def as_control(application: ASGIApp) -> ASGIApp:
    async def marked(scope: Scope, receive: Receive, send: Send) -> None:
        await application({**scope, CONTROL: True}, receive, send)

    return marked


@asynccontextmanager
async def serving(
    application: ASGIApp,
    listener: socket.socket,
    protocol: Callable[..., BoundedProtocol] = BoundedProtocol,
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        _ending_quietly(application),
        http=partial(protocol, ConnectionLimit()),  # type: ignore[arg-type]
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    config.load()
    # Not `serve`, which would take over the signals and wake ten times a second.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield
    finally:
        with anyio.CancelScope(shield=True):
            await _stop(server)


async def _stop(server: uvicorn.Server) -> None:
    """Stop the server. Unlike its `shutdown`, wait on the running requests instead of sleeping."""
    for accepting in server.servers:
        accepting.close()
    for connection in list(server.server_state.connections):
        connection.shutdown()
    requests = server.server_state.tasks
    with anyio.move_on_after(_LAST_REQUEST_SECONDS):
        while requests:  # One may hand over to another.
            await asyncio.wait(set(requests))
    # A late request gets no answer, since none could say whether it has been done.
    for connection in list(server.server_state.connections):
        connection.transport.abort()
    await asyncio.sleep(0)  # in which the transports let go of their sockets
    for request in requests:
        request.cancel()
    await asyncio.gather(*requests, return_exceptions=True)


def _ending_quietly(application: ASGIApp) -> ASGIApp:
    """Keep uvicorn from logging a request that `_stop` has cancelled as a failure."""

    async def quiet(scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(asyncio.CancelledError):
            await application(scope, receive, send)

    return quiet
