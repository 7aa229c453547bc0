"""Decides as which key an SMTP client sends, and publishes its mails or takes its bounces."""

import asyncio
from contextlib import AsyncExitStack

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

from daemon.api.authorization import Grant, authorize
from daemon.api.compat.call import Failure
from daemon.api.compat.mail import Submitted, publish_mail
from daemon.api.compat.mail_bounces import NULL_SENDER, gets_bounces, is_return_path, take_bounce
from daemon.api.compat.mail_limits import LARGEST_TEXT
from daemon.api.compat.mail_reports import start_of
from daemon.api.compat.smtp_data import read_data
from daemon.api.large_bodies import SMALL_BODY
from daemon.api.problems import Unauthorized
from daemon.api.services import Services
from daemon.attachments.limits import largest_with_files, too_large_with_files
from daemon.attachments.uploads import Upload
from daemon.model.access import Key, Permission
from daemon.model.errors import Forbidden, Refusal

_REPLIES = {
    400: "554 5.6.0",
    401: "530 5.7.0",
    403: "550 5.7.1",
    413: "552 5.3.4",
    429: "451 4.7.1",
}
_TRY_LATER = "451 4.3.0"
_LOG_IN = "log in, with the token of a key as the password"
# The same for a forged report, so that nobody can try out signatures.
_BOUNCE_TAKEN = "250 2.0.0 OK"


def reply_to(error: Exception) -> str:
    status, detail, _ = Failure.of(error)
    return f"{_REPLIES.get(status, _TRY_LATER)} {detail.encode('unicode_escape').decode()}"


class MailEnvelope(Envelope):
    is_bounce = False
    """It goes to a return path, and so never becomes an event."""


class MailHandler:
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
            _authorized(self._services.keys.find(token))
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
        if not (self.knows(session) or address == NULL_SENDER):
            return self._refusal_of_stranger()
        envelope.mail_from = address
        return "250 2.1.0 OK"

    async def handle_RCPT(
        self,
        server: SMTP,
        session: Session,
        envelope: MailEnvelope,
        address: str,
        options: list[str],
    ) -> str:
        if self.knows(session):
            envelope.is_bounce |= is_return_path(self._services, address)
        else:
            try:
                is_report = envelope.mail_from == NULL_SENDER
                if not (is_report and await gets_bounces(self._services, address)):
                    return self._refusal_of_stranger()
            except Exception as error:
                return reply_to(error)
            envelope.is_bounce = True
        envelope.rcpt_tos.append(address)
        return "250 OK"

    def _refusal_of_stranger(self) -> str:
        settings = self._services.current.setup.config.smtp
        if settings and settings.only_bounces:
            return f"{_REPLIES[403]} only bounces are taken here, from <> to a return path"
        return f"{_REPLIES[401]} {_LOG_IN}"

    async def receive(
        self, session: Session, envelope: MailEnvelope, reader: asyncio.StreamReader
    ) -> str:
        """Read the mail that follows DATA, deal with it, and return the reply."""
        if not envelope.is_bounce:
            return await self._publish(session, envelope, reader)
        start = await start_of(read_data(reader))
        try:
            await take_bounce(self._services, start, envelope.rcpt_tos)
        except Exception as error:
            return reply_to(error)
        return _BOUNCE_TAKEN

    async def _publish(
        self, session: Session, envelope: Envelope, reader: asyncio.StreamReader
    ) -> str:
        upload = self._services.new_upload()
        async with AsyncExitStack() as turns:
            turns.push_async_callback(upload.close)
            try:
                raw = await self._read(self._key_of(session), upload, reader, turns)
                mail = Submitted(raw, envelope.mail_from or "", envelope.rcpt_tos)
                # Authorized again for each mail, since a reload may have removed its key.
                grant = _authorized(self._key_of(session))
                event_id = await publish_mail(self._services, grant, upload, mail)
            except (asyncio.IncompleteReadError, ConnectionError):
                raise
            except Exception as error:
                return reply_to(error)
        return f"250 2.0.0 Accepted as event {event_id}" if event_id else _BOUNCE_TAKEN

    @property
    def largest_mail(self) -> int:
        return largest_with_files(self._services.current.setup.config.attachments, LARGEST_TEXT)

    def too_large(self) -> Refusal:
        return too_large_with_files(self._services.current.setup.config.attachments, "the mail")

    async def _read(
        self, key: Key | None, upload: Upload, reader: asyncio.StreamReader, turns: AsyncExitStack
    ) -> bytes:
        """Spool the mail, and return it once there is memory for it. Raises a `Refusal`."""
        spool = upload.spool(LARGEST_TEXT)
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

    def knows(self, session: Session) -> bool:
        """Return whether the client has logged in, or need not."""
        return bool(session.authenticated or self._key_of(session))

    def _key_of(self, session: Session) -> Key | None:
        keys, settings = self._services.keys, self._services.current.setup.config.smtp
        if session.authenticated:
            return keys.find(session.auth_data or "")
        name = settings and session.peer and settings.key_trusting(session.peer[0])
        return keys.named(name) if name else None


def _authorized(key: Key | None) -> Grant:
    if key is None:
        raise Unauthorized(_LOG_IN)
    return authorize(key, Permission.PUBLISH)
