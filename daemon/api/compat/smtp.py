"""The optional SMTP listener. A client logs in with a key's token, and its mails become events."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import AnyStr

import structlog
from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

from daemon.api.authorization import Grant, authorize
from daemon.api.compat.call import Failure
from daemon.api.compat.mail import publish_mail
from daemon.api.compat.mail_limits import LARGEST_TEXT
from daemon.api.compat.smtp_data import read_data
from daemon.api.connections import descriptor_limit
from daemon.api.large_bodies import SMALL_BODY
from daemon.api.problems import Unauthorized
from daemon.api.services import Services
from daemon.attachments.limits import largest_with_files, too_large_with_files
from daemon.attachments.uploads import Upload
from daemon.config.settings import HostPort, SmtpSettings
from daemon.model.access import Permission
from daemon.model.errors import CannotStart, Forbidden, Refusal

log = structlog.get_logger()

MOST_CONNECTIONS = 100
LOGIN_SECONDS = 30
_IDLE_SECONDS = 120
_CALL_LIMITS = {"AUTH": 6, "*": 1000}
_REPLIES = {
    400: "554 5.6.0",
    401: "530 5.7.0",
    403: "550 5.7.1",
    413: "552 5.3.4",
    429: "451 4.7.1",
}
_TRY_LATER = "451 4.3.0"
_LOG_IN = "log in, with the token of a key as the password"


class _Handler:
    """The hooks that aiosmtpd calls, by their names."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def check_login(
        self,
        server: SMTP,
        session: Session,
        envelope: Envelope,
        mechanism: str,
        login: LoginPassword,
    ) -> AuthResult:
        token = login.password.decode(errors="replace")
        try:
            self._grant(token)
        except Unauthorized:
            self._services.keys.note_refusal("smtp", session.peer and session.peer[0])
            return AuthResult(success=False, handled=False)
        except Forbidden as refusal:
            return AuthResult(success=False, handled=False, message=f"535 5.7.8 {refusal}")
        return AuthResult(success=True, auth_data=token)

    async def handle_MAIL(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        # Not `auth_required`, which warns wherever TLS is optional.
        if not session.authenticated:
            return f"{_REPLIES[401]} {_LOG_IN}"
        envelope.mail_from = address
        return "250 2.1.0 OK"

    async def receive(
        self, session: Session, envelope: Envelope, reader: asyncio.StreamReader
    ) -> str:
        """Read the mail that follows DATA, publish it, and return the reply."""
        token, upload = session.auth_data or "", self._services.new_upload()
        async with AsyncExitStack() as turns:
            turns.push_async_callback(upload.close)
            try:
                raw = await self._read(token, upload, reader, turns)
                grant, sender = self._grant(token), envelope.mail_from or ""
                event_id = await publish_mail(
                    self._services, grant, upload, raw, sender, envelope.rcpt_tos
                )
            except (asyncio.IncompleteReadError, ConnectionError):
                raise
            except Exception as error:
                status, detail, _ = Failure.of(error)
                return (
                    f"{_REPLIES.get(status, _TRY_LATER)} {detail.encode('unicode_escape').decode()}"
                )
        return f"250 2.0.0 Accepted as event {event_id}"

    @property
    def largest_mail(self) -> int:
        return largest_with_files(self._services.current.setup.config.attachments, LARGEST_TEXT)

    def too_large(self) -> Refusal:
        return too_large_with_files(self._services.current.setup.config.attachments, "the mail")

    async def _read(
        self, token: str, upload: Upload, reader: asyncio.StreamReader, turns: AsyncExitStack
    ) -> bytes:
        """Spool the mail, and return it once there is memory for it. Raises a `Refusal`."""
        key, spool = self._services.keys.find(token), upload.spool(LARGEST_TEXT)
        large_bodies, caller = self._services.large_bodies, key.name if key else ""
        pieces = read_data(reader)
        try:
            async for piece in pieces:
                if spool.size <= SMALL_BODY < spool.size + len(piece):
                    await turns.enter_async_context(large_bodies.uploading(caller))
                if spool.size + len(piece) > self.largest_mail:
                    raise self.too_large()
                await spool.write(piece)
        except Refusal:
            async for _ in pieces:
                pass  # The rest would be taken for commands.
            raise
        if spool.size > LARGEST_TEXT:
            await turns.enter_async_context(large_bodies.decoding())
        elif spool.size > SMALL_BODY:
            await turns.enter_async_context(large_bodies.handling(caller, spool.size))
        return await spool.read()

    def _grant(self, token: str) -> Grant:
        """Authorize a token. Done again for each mail, since a reload may have removed it."""
        if (key := self._services.keys.find(token)) is None:
            raise Unauthorized(_LOG_IN)
        return authorize(key, Permission.PUBLISH)


class _Connection(SMTP):
    line_length_limit = 64 * 1024

    def __init__(self, handler: _Handler, settings: SmtpSettings, connections: set[SMTP]) -> None:
        super().__init__(
            handler,
            hostname="tidings",
            ident="ESMTP",
            data_size_limit=handler.largest_mail,
            enable_SMTPUTF8=True,
            tls_context=settings.tls,
            auth_require_tls=not settings.takes_plain_login,
            authenticator=handler.check_login,
            command_call_limit=_CALL_LIMITS,
            timeout=_IDLE_SECONDS,
            loop=asyncio.get_running_loop(),
        )
        self._handler = handler
        self._connections = connections
        self._login_deadline = self.loop.call_later(LOGIN_SECONDS, self._close_if_anonymous)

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
            await super().push(f"{_REPLIES[413]} {self._handler.too_large()}")
        else:
            await super().push(status)

    def _close_if_anonymous(self) -> None:
        if not (self.session and self.session.authenticated):
            _disconnect(self, "No login in time")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._connections.add(self)
        if len(self._connections) > min(MOST_CONNECTIONS, descriptor_limit() // 8):
            _disconnect(self, "Too many connections")

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.discard(self)
        self._login_deadline.cancel()
        super().connection_lost(error)


def _disconnect(connection: SMTP, cause: str) -> None:
    if (transport := connection.transport) and not transport.is_closing():
        transport.write(f"421 4.3.2 {cause}\r\n".encode())  # type: ignore[attr-defined]
        transport.close()


@asynccontextmanager
async def receiving_mail(services: Services, started_with: SmtpSettings) -> AsyncIterator[None]:
    # Its warnings quote what a client sent, which may be a password.
    logging.getLogger("mail.log").setLevel(logging.CRITICAL)
    handler, connections = _Handler(services), set[SMTP]()

    def make_connection() -> SMTP:
        # The settings in force, so that a renewed certificate needs no restart. Those for another
        # address wait for one: they may allow on loopback what is unsafe here.
        settings = services.current.setup.config.smtp
        if settings is None or settings.listen != started_with.listen:
            settings = started_with
        return _Connection(handler, settings, connections)

    address = started_with.listen
    try:
        server = await asyncio.get_running_loop().create_server(make_connection, *address)
    except OSError as error:
        raise CannotStart(f"smtp.listen: cannot listen on {address}: {error.strerror}") from None
    log.info("taking mail", address=str(HostPort(*server.sockets[0].getsockname()[:2])))
    try:
        yield
    finally:
        server.close()
        for connection in list(connections):
            _disconnect(connection, "The daemon is shutting down")
