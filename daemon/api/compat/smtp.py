"""The optional SMTP listener. It bounds its connections, and bears with devices' dialects."""

import asyncio
import logging
import re
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, AnyStr, cast

import structlog
from aiosmtpd.smtp import SMTP

from daemon.api.compat.smtp_session import MailEnvelope, MailHandler, reply_to
from daemon.api.connections import descriptor_limit
from daemon.api.services import Services
from daemon.config.settings import HostPort, SmtpSettings
from daemon.model.errors import CannotStart

log = structlog.get_logger()

MOST_CONNECTIONS = 100
LOGIN_SECONDS = 30
_BOUNCE_SECONDS = 120
_IDLE_SECONDS = 120
_CALL_LIMITS = {"AUTH": 6, "*": 1000}
_NO_NAME = "unnamed"
_AUTH_PARAMETER = re.compile(r" AUTH=\S*(?= |$)", re.IGNORECASE)


class _Connection(SMTP):
    line_length_limit = 64 * 1024
    envelope: MailEnvelope | None

    def __init__(
        self,
        handler: MailHandler,
        settings: SmtpSettings,
        connections: set[SMTP],
        *,
        is_encrypted: bool,
    ) -> None:
        super().__init__(
            handler,
            hostname="tidings",
            ident="ESMTP",
            data_size_limit=handler.largest_mail,
            enable_SMTPUTF8=True,
            tls_context=None if is_encrypted else settings.tls,
            auth_require_tls=not (is_encrypted or settings.takes_plain_login),
            authenticator=handler.check_login,
            command_call_limit=_CALL_LIMITS,
            timeout=_IDLE_SECONDS,
            loop=asyncio.get_running_loop(),
        )
        self._handler = handler
        self._connections = connections
        self._takes_logins = not settings.only_bounces
        self._login_deadline = self.loop.call_later(LOGIN_SECONDS, self._close_if_anonymous)

    def _create_envelope(self) -> MailEnvelope:
        return MailEnvelope()

    async def smtp_HELO(self, hostname: str) -> None:
        """Take it without a name, and allow AUTH after it, as printers expect."""
        await super().smtp_HELO(hostname or _NO_NAME)
        assert self.session
        self.session.extended_smtp = True

    async def smtp_EHLO(self, hostname: str) -> None:
        await super().smtp_EHLO(hostname or _NO_NAME)

    async def smtp_AUTH(self, arg: str) -> None:
        if not self._takes_logins:
            await self.push("502 5.5.1 only bounces are taken here, without a login")
            return
        mechanism, _, rest = (arg or "").partition(" ")
        await super().smtp_AUTH(f"{mechanism.upper()} {rest}".strip())

    async def smtp_MAIL(self, arg: str | None) -> None:
        """Ignore `AUTH=`, with which a relay says who logged in to it (RFC 4954)."""
        await super().smtp_MAIL(arg and _AUTH_PARAMETER.sub("", arg))

    async def smtp_DATA(self, arg: str) -> None:
        """Take a mail in blocks. The library keeps an object for each line, and never yields."""
        assert self.session
        if arg or not (self.envelope and self.envelope.rcpt_tos):
            await super().smtp_DATA(arg)  # which refuses it
            return
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        reply = await self._handler.receive(self.session, self.envelope, self._reader)
        self._set_post_data_state()  # type: ignore[no-untyped-call]
        await self.push(reply)

    async def push(self, status: AnyStr) -> None:
        """Send a reply. The library's refusal of a declared `SIZE` does not name the limit."""
        if isinstance(status, str) and status.startswith("552 Error: message size"):
            await super().push(reply_to(self._handler.too_large()))
        elif self._takes_logins or not (isinstance(status, str) and status.startswith("250-AUTH")):
            await super().push(status)

    def _close_if_anonymous(self, may_finish: bool = True) -> None:
        """Disconnect a client without a login. One that is sending a bounce gets longer, once."""
        if may_finish and self.envelope and self.envelope.is_bounce:
            self._login_deadline = self.loop.call_later(
                _BOUNCE_SECONDS, self._close_if_anonymous, False
            )
        elif not (self.session and self._handler.knows(self.session)):
            _disconnect(self, "No login in time")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._connections.add(self)
        if len(self._connections) > _most_connections():
            _disconnect(self, "Too many connections")

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.discard(self)
        self._login_deadline.cancel()
        super().connection_lost(error)


class _ImplicitTls(SSLProtocol):
    """Encrypts from the first byte. Whoever has dawdled longest over the handshake makes room."""

    def __init__(
        self, inner: _Connection, context: ssl.SSLContext, sockets: dict[asyncio.Transport, SMTP]
    ) -> None:
        no_waiter: Any = None
        super().__init__(
            inner.loop, inner, context, no_waiter, True, ssl_handshake_timeout=LOGIN_SECONDS
        )
        self._inner = inner
        self._sockets = sockets

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._sockets[self._socket] = self._inner
        super().connection_made(transport)
        unfinished = [socket for socket, inner in self._sockets.items() if not inner.session]
        for socket in unfinished[: -_most_connections()]:
            socket.abort()

    def connection_lost(self, error: BaseException | None) -> None:
        del self._sockets[self._socket]
        super().connection_lost(error)


def _most_connections() -> int:
    return min(MOST_CONNECTIONS, descriptor_limit() // 8)


def _disconnect(connection: SMTP, cause: str) -> None:
    if (transport := connection.transport) and not transport.is_closing():
        transport.write(f"421 4.3.2 {cause}\r\n".encode())  # type: ignore[attr-defined]
        transport.close()


@asynccontextmanager
async def receiving_mail(services: Services, started_with: SmtpSettings) -> AsyncIterator[None]:
    # Its warnings quote what a client sent, which may be a password.
    logging.getLogger("mail.log").setLevel(logging.CRITICAL)
    handler, connections = MailHandler(services), set[SMTP]()

    sockets: dict[asyncio.Transport, SMTP] = {}

    def make_connection(setting: str) -> asyncio.BaseProtocol:
        # The settings in force, so that a renewed certificate needs no restart. Those for another
        # address wait for one: they may allow on loopback what is unsafe here.
        settings = services.current.setup.config.smtp
        if settings is None or getattr(settings, setting) != getattr(started_with, setting):
            settings = started_with
        tls = settings.tls if setting == "tls_listen" else None
        connection = _Connection(handler, settings, connections, is_encrypted=bool(tls))
        return _ImplicitTls(connection, tls, sockets) if tls else connection

    servers = []
    try:
        for setting in ("listen", "tls_listen"):
            if address := getattr(started_with, setting):
                servers.append(await _listen(partial(make_connection, setting), address, setting))
        yield
    finally:
        for server in servers:
            server.close()
        for connection in list(connections):
            _disconnect(connection, "The daemon is shutting down")
        for socket in list(sockets):
            socket.close()


async def _listen(
    factory: Callable[[], asyncio.BaseProtocol], address: HostPort, setting: str
) -> asyncio.Server:
    try:
        server = await asyncio.get_running_loop().create_server(factory, *address)
    except OSError as error:
        raise CannotStart(f"smtp.{setting}: cannot listen on {address}: {error.strerror}") from None
    log.info("taking mail", address=str(HostPort(*server.sockets[0].getsockname()[:2])))
    return server
