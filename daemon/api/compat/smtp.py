"""The optional SMTP listener. A client logs in with a key's token, and its mails become events."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

from daemon.api.authentication import Authenticator
from daemon.api.authorization import Grant
from daemon.api.compat.call import Failure, require_publisher
from daemon.api.compat.mail import LARGEST_MAIL, publish_mail
from daemon.api.problems import Unauthorized
from daemon.api.services import Services
from daemon.config.settings import HostPort, SmtpSettings
from daemon.model.errors import CannotStart

log = structlog.get_logger()

MOST_CONNECTIONS = 100
_IDLE_SECONDS = 120
_CALL_LIMITS = {"AUTH": 6, "*": 1000}
_REPLIES = {400: "554 5.6.0", 401: "530 5.7.0", 403: "550 5.7.1"}
_TRY_LATER = "451 4.3.0"
_LOG_IN = "log in, with the token of a key as the password"


class _Handler:
    """The hooks that aiosmtpd calls, by their names."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._authenticator = Authenticator(services)

    def check_login(
        self,
        server: SMTP,
        session: Session,
        envelope: Envelope,
        mechanism: str,
        login: LoginPassword,
    ) -> AuthResult:
        token = login.password.decode(errors="replace")
        if self._authenticator.key_for(token):
            return AuthResult(success=True, auth_data=token)
        return AuthResult(success=False, handled=False)

    async def handle_MAIL(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        # Not `auth_required`, which warns wherever TLS is optional.
        if not session.authenticated:
            return f"{_REPLIES[401]} {_LOG_IN}"
        envelope.mail_from = address
        return "250 2.1.0 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        try:
            event_id = await publish_mail(
                self._services,
                self._grant(session),
                envelope.original_content or b"",
                envelope.mail_from or "",
                envelope.rcpt_tos,
            )
        except Exception as error:
            status, detail, _ = Failure.of(error)
            return f"{_REPLIES.get(status, _TRY_LATER)} {detail.encode('unicode_escape').decode()}"
        return f"250 2.0.0 Accepted as event {event_id}"

    def _grant(self, session: Session) -> Grant:
        """Authorize the session's key. Done for each mail, since a reload may have removed it."""
        key = self._authenticator.key_for(session.auth_data or "")
        if key is None:
            raise Unauthorized(_LOG_IN)
        return require_publisher(key)


class _Connection(SMTP):
    # Appliances send HTML in one line.
    line_length_limit = 256 * 1024

    def __init__(self, handler: _Handler, settings: SmtpSettings, connections: set[SMTP]) -> None:
        super().__init__(
            handler,
            hostname="tidings",
            ident="ESMTP",
            data_size_limit=LARGEST_MAIL,
            enable_SMTPUTF8=True,
            tls_context=settings.tls,
            auth_require_tls=not settings.takes_plain_login,
            authenticator=handler.check_login,
            command_call_limit=_CALL_LIMITS,
            timeout=_IDLE_SECONDS,
            loop=asyncio.get_running_loop(),
        )
        self._connections = connections

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._connections.add(self)
        if len(self._connections) > MOST_CONNECTIONS:
            _disconnect(self, "Too many connections")

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.discard(self)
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
