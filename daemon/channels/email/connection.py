"""One SMTP connection.

It gives the commands one by one in place of aiosmtplib's `sendmail`, which cannot tell whether a
line was cut before or after the final dot, and loses a refusal if the RSET after it fails.
"""

import asyncio
import math
import re
import ssl
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from aiosmtplib import (
    SMTPException,
    SMTPHeloError,
    SMTPNotSupported,
    SMTPResponse,
    SMTPResponseException,
    SMTPServerDisconnected,
)

from daemon.channels import Outcome, OutcomeKind, ProxyFailure
from daemon.channels.email.files import FilePart
from daemon.channels.email.headers import one_line
from daemon.channels.email.oauth import NoToken
from daemon.channels.email.relay import Relay
from daemon.channels.email.replies import HINTS, Limit, Stage, limit_in
from daemon.channels.email.senders import Sender, judge_refusal
from daemon.channels.email.tls import CERTIFICATE_HINT, FINGERPRINT_HINT, WrongFingerprint

_QUOTED_CHARACTERS = 500
_TOO_LARGE = re.compile(r"552 |4\d\d 4\.(3\.4|2\.3)\b")
_MOST_REFUSALS = 5  # from ten on, Postfix answers more and more slowly


class Mail(NamedTuple):
    sender: Sender
    recipient: str
    content: bytes
    """With CRLF line endings, and one at the end."""
    files: Sequence[FilePart] = ()
    """They follow it, and are read while they are sent."""

    @property
    def size(self) -> int:
        return len(self.content) + sum(part.size for part in self.files)


class Connection:
    """Sends mails one after another, connecting at the first. For one task at a time."""

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._client = relay.new_client()
        self._login = relay.new_login()
        self._step_timeout = relay.step_timeout
        self._stage = Stage.CONNECT
        self._refusals = 0
        self._needs_reset = False
        self.mails = 0
        """How many mails it has been given, whatever became of them."""
        self.limit_met: Limit | None = None
        """The limit for which the server refused the last mail. The connection is closed then."""
        self.largest_mail: float | None = None
        """What the server has announced, once it has been greeted."""
        self.went_stale = False
        """It had worked, then failed before the mail left: a new connection may well succeed."""

    @property
    def is_open(self) -> bool:
        return self._client.is_connected

    @property
    def is_reusable(self) -> bool:
        return self.is_open and self._refusals < _MOST_REFUSALS

    async def send(self, mail: Mail) -> Outcome:
        try:
            if self._stage is Stage.CONNECT:
                await self._login.prepare()
                async with asyncio.timeout(self._step_timeout):
                    await self._open()
            return await self._transact(mail)
        except NoToken as failure:
            return failure.outcome
        except SMTPResponseException as refusal:
            return self._refused(mail, refusal.code, self._quote(refusal.message))
        except (OSError, SMTPException) as error:
            return self._broken(error)
        except BaseException:
            # Cancelled: the answer still on its way would pass for that to the next command.
            self._abort()
            raise
        finally:
            self.mails += 1

    def quit(self) -> None:
        """Send QUIT and close, without waiting for the answer, which could change nothing."""
        if self._client.protocol and self._client.is_connected:
            self._client.protocol.write(b"QUIT\r\n")
        self._client.close()

    def _abort(self) -> None:
        # An orderly close would wait for a server that has stopped reading.
        if self._client.is_connected:
            cast(asyncio.Transport, self._client.transport).abort()
        self._client.close()

    async def _open(self) -> None:
        await self._relay.connect(self._client)
        await self._greet()
        if self._relay.settings.tls == "starttls":
            self._stage = Stage.STARTTLS
            if not self._client.supports_extension("starttls"):
                raise SMTPNotSupported("the server does not offer STARTTLS")
            await self._client.starttls()
            await self._greet()
        self._relay.check_certificate(self._client)
        self._stage = Stage.LOGIN
        await self._login.perform(self._client)

    async def _greet(self) -> None:
        self._stage = Stage.GREETING
        try:
            await self._client.ehlo()
        except SMTPHeloError as refusal:
            if refusal.code not in (500, 502):
                raise
            await self._client.helo()
        size = self._client.esmtp_extensions.get("size", "").strip()
        self.largest_mail = (size.isdecimal() and len(size) < 18 and int(size)) or math.inf

    async def _transact(self, mail: Mail) -> Outcome:
        self._stage = Stage.SENDER
        options = []
        if mail.files and mail.size > (self.largest_mail or math.inf):
            return Outcome.rejected(f"the server takes mails of up to {self.largest_mail:,} bytes")
        if self._client.supports_extension("size"):
            options.append(b"SIZE=%d" % mail.size)
        if not mail.content.isascii():  # only an address is ever left unencoded
            if not self._client.supports_extension("smtputf8"):
                return _without_smtputf8(mail)
            options += [b"BODY=8BITMIME", b"SMTPUTF8"]

        async with asyncio.timeout(self._step_timeout):
            if self._needs_reset:
                await self._command(Stage.RESET, b"RSET")
                self._needs_reset = False
            sender = mail.sender.envelope.encode()
            await self._command(Stage.SENDER, b"MAIL FROM:<%b>" % sender, *options)
            await self._command(Stage.RECIPIENT, b"RCPT TO:<%b>" % mail.recipient.encode())
            await self._command(Stage.DATA, b"DATA", expect=3)

        if not (protocol := self._client.protocol):
            raise SMTPServerDisconnected("Connection lost")
        content = mail.content.replace(b"\n.", b"\n..")
        if mail.files:
            self._stage = Stage.FILES
            protocol.write(content)
            for part in mail.files:
                async for piece in part.pieces():
                    protocol.write(piece)
                    await protocol._drain_helper()  # It has no public way to wait for room.
            content = b""
        protocol.write(content + b".\r\n")
        self._stage = Stage.END_OF_DATA
        reply = _expected(await protocol.read_response(), 2)
        return Outcome.sent(f"{reply.code} {self._quote(reply.message)}")

    async def _command(self, stage: Stage, *words: bytes, expect: int = 2) -> None:
        self._stage = stage
        _expected(await self._client.execute_command(*words), expect)

    def _refused(self, mail: Mail, code: int, text: str) -> Outcome:
        if not 400 <= code < 600:
            return self._broken(ConnectionError(text if code < 0 else f"unexpected {code} {text}"))
        self._refusals += 1
        self._needs_reset = True
        limit = limit_in(self._stage, code, text)
        outcome, is_of_tenant = judge_refusal(self._stage, code, text, mail.sender, mail.recipient)
        # Up to MAIL a refusal is about the session: a login that ran out, say.
        is_of_session = self._stage not in (Stage.RECIPIENT, Stage.DATA, Stage.END_OF_DATA)
        # A limit that allows not even one mail is not one that a new connection would escape.
        if limit is Limit.CONNECTIONS or (limit is Limit.MAILS and self.mails):
            self.limit_met = limit
            self.quit()
        elif code == 421 or (is_of_session and not is_of_tenant):
            self.went_stale = self._can_reconnect() or (
                self._stage is Stage.LOGIN and self._login.deserves_another_try
            )
            self.quit()
        return (
            replace(outcome, hint=self._login.hint)
            if outcome.hint == HINTS[Stage.LOGIN]
            else outcome
        )

    def _broken(self, error: Exception) -> Outcome:
        self.went_stale = self._can_reconnect()
        self._abort()
        words = self._quote(str(error)) or type(error).__name__
        hint = HINTS[self._stage] if self._stage in (Stage.CONNECT, Stage.STARTTLS) else ""
        # Under implicit TLS aiosmtplib wraps the error, under STARTTLS it does not.
        if isinstance(error.__cause__ or error, ssl.SSLCertVerificationError):
            hint = CERTIFICATE_HINT
        elif isinstance(error, WrongFingerprint):
            hint = FINGERPRINT_HINT
        elif isinstance(error, ProxyFailure):
            hint = error.hint
        elif isinstance(error, SMTPNotSupported) and self._stage is Stage.LOGIN:
            hint = "Many servers offer it only once `tls` is on; or remove `username`, `password`."
        elif isinstance(error, TimeoutError):
            words = f"no answer within {self._step_timeout:g}s"
            hint = hint or "If the server is only slow, raise `connect_timeout`."
        return Outcome.channel_fault(
            f"{words} (at {self._stage})", hint=hint, uncertain=self._stage is Stage.END_OF_DATA
        )

    def _can_reconnect(self) -> bool:
        return self.mails > 0 and self._stage not in (Stage.FILES, Stage.END_OF_DATA)

    def _quote(self, text: str) -> str:
        """Return the server's reply as one short line without the password or token."""
        for secret in self._login.secrets() if self._stage is Stage.LOGIN else ():
            text = text.replace(secret, "[secret]")
        return one_line(text, _QUOTED_CHARACTERS)


def may_be_about_files(outcome: Outcome) -> bool:
    """Return whether the mail may go without its files. Some servers hang up on a large one."""
    is_too_large = _TOO_LARGE.match(outcome.detail) is not None or outcome.detail.endswith(
        f"{Stage.FILES})"
    )
    return outcome.kind is OutcomeKind.REJECTED or is_too_large


def _expected(reply: SMTPResponse, first_digit: int) -> SMTPResponse:
    if reply.code // 100 != first_digit:
        raise SMTPResponseException(reply.code, reply.message)
    return reply


def _without_smtputf8(mail: Mail) -> Outcome:
    detail = "the server lacks SMTPUTF8, which an address needs that is not ASCII before its @"
    if not mail.recipient.isascii():
        return Outcome.rejected(detail)
    if mail.sender.needs_smtputf8_for_tenant:
        hint = "Use ASCII addresses in the tenant's `from` and `reply_to`."
        return Outcome.try_later(detail, hint=hint)
    return Outcome.channel_fault(detail, hint="Use ASCII addresses in `from` and `reply_to`.")
