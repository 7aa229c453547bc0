"""One SMTP connection.

aiosmtplib opens it, but its `sendmail` is not used: that cannot pipeline, cannot tell whether a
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
    SMTPResponseException,
    SMTPServerDisconnected,
)

from daemon.channels import Outcome, OutcomeKind, ProxyFailure
from daemon.channels.email.exchange import Exchange
from daemon.channels.email.files import FilePart
from daemon.channels.email.headers import one_line
from daemon.channels.email.oauth import NoToken
from daemon.channels.email.relay import Relay
from daemon.channels.email.replies import HINTS, Limit, Stage, limit_in
from daemon.channels.email.senders import Sender, judge_refusal
from daemon.channels.email.tls import CERTIFICATE_HINT, FINGERPRINT_HINT, WrongFingerprint

_QUOTED_CHARACTERS = 500
_TOO_LARGE = re.compile(r"552 |4\d\d 4\.(3\.4|2\.3)\b")
_CONTROL = re.compile(rb"[\x00-\x1f\x7f]")
# From ten on, Postfix answers more and more slowly, and one pipelined mail can get three.
_MOST_REFUSALS = 7


class Mail(NamedTuple):
    sender: Sender
    recipient: str
    content: bytes
    """With CRLF line endings, and one at the end."""
    files: Sequence[FilePart] = ()
    """They follow it, and are read while they are sent."""
    id: str | None = None
    """Its `Message-ID`."""

    @property
    def size(self) -> int:
        return len(self.content) + sum(part.size for part in self.files)


class _Command(NamedTuple):
    stage: Stage
    line: bytes
    first_digit: int = 2
    """Of the reply that means success."""


_RESET = _Command(Stage.RESET, b"RSET\r\n")
_DATA = _Command(Stage.DATA, b"DATA\r\n", first_digit=3)


class Connection:
    """Sends mails one after another, connecting at the first. For one task at a time."""

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._client = relay.new_client()
        self._login = relay.new_login()
        self._step_timeout = relay.step_timeout
        self._stage = Stage.CONNECT
        self._exchange: Exchange | None = None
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
        return self._exchange.is_open if self._exchange else self._client.is_connected

    @property
    def is_reusable(self) -> bool:
        return self.is_open and self._refusals < _MOST_REFUSALS

    async def send(self, mail: Mail) -> Outcome:
        try:
            if self._exchange is None:
                await self._login.prepare()
                async with asyncio.timeout(self._step_timeout):
                    self._exchange = await self._open()
            return await self._transact(self._exchange, mail)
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
        if self.is_open and (writer := self._exchange or self._client.protocol):
            writer.write(b"QUIT\r\n")
        self._client.close()

    def _abort(self) -> None:
        # An orderly close would wait for a server that has stopped reading.
        if self._exchange:
            self._exchange.abort()
        elif self._client.is_connected:
            cast(asyncio.Transport, self._client.transport).abort()
        self._client.close()

    async def _open(self) -> Exchange:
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
        if not (self._client.is_connected and self._client.transport):
            raise SMTPServerDisconnected("Connection lost")
        return Exchange(self._client.transport)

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

    async def _transact(self, exchange: Exchange, mail: Mail) -> Outcome:
        self._stage = Stage.SENDER
        options = b""
        if mail.files and mail.size > (self.largest_mail or math.inf):
            return Outcome.rejected(f"the server takes mails of up to {self.largest_mail:,} bytes")
        if self._client.supports_extension("size"):
            options += b" SIZE=%d" % mail.size
        if not mail.content.isascii():  # only an address is ever left unencoded
            if not self._client.supports_extension("smtputf8"):
                return _without_smtputf8(mail)
            options += b" BODY=8BITMIME SMTPUTF8"

        sender, recipient = mail.sender.envelope.encode(), mail.recipient.encode()
        if _CONTROL.search(sender + recipient):
            raise ValueError("an address has a control character")
        commands = [
            *[_RESET] * self._needs_reset,
            _Command(Stage.SENDER, b"MAIL FROM:<%b>%b\r\n" % (sender, options)),
            _Command(Stage.RECIPIENT, b"RCPT TO:<%b>\r\n" % recipient),
            _DATA,
        ]
        self._needs_reset = False
        is_pipelined = self._client.supports_extension("pipelining")
        deadline = asyncio.get_running_loop().time() + self._step_timeout
        for group in [commands] if is_pipelined else zip(commands):
            await self._give(exchange, group, deadline)
        return await self._send_content(exchange, mail)

    async def _send_content(self, exchange: Exchange, mail: Mail) -> Outcome:
        content = mail.content.replace(b"\n.", b"\n..")
        if mail.files:
            self._stage = Stage.FILES
            exchange.write(content)
            for part in mail.files:
                async for piece in part.pieces():
                    exchange.write(piece)
                    await exchange.drain()
            content = b""
        exchange.write(content + b".\r\n")
        self._stage = Stage.END_OF_DATA
        await exchange.read(1)
        [(code, text)] = exchange.replies
        if code // 100 != 2:
            raise SMTPResponseException(code, text)
        return Outcome.sent(f"{code} {self._quote(text)}", provider_id=mail.id)

    async def _give(self, exchange: Exchange, group: Sequence[_Command], deadline: float) -> None:
        """Send these commands at once. Raises for the first that fails, with `_stage` as its."""
        self._stage, cut = group[0].stage, None
        exchange.write(b"".join([command.line for command in group]))
        try:
            await exchange.read(len(group), deadline)
        except (OSError, SMTPException) as error:
            cut = error
        answered = list(zip(group, exchange.replies, strict=False))
        refused = [(c.stage, reply) for c, reply in answered if reply.code // 100 != c.first_digit]
        # A refusal goes before a hang-up or a timeout, which it may have caused.
        if refused:
            self._refusals += len(refused) - 1
            if cut or exchange.replies[-1].code // 100 == _DATA.first_digit:
                self._abort()  # Replies are still due, or the server waits for the text after all.
            self._stage, reply = refused[0]
            raise SMTPResponseException(*reply)
        self._stage = group[min(len(answered), len(group) - 1)].stage
        if cut:
            raise cut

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


def may_be_about_files(outcome: Outcome, is_large: bool) -> bool:
    """Return whether the mail may go without its files. Some servers hang up on a large one."""
    has_hung_up = is_large and outcome.detail.endswith(f"{Stage.FILES})")
    is_too_large = has_hung_up or _TOO_LARGE.match(outcome.detail) is not None
    return outcome.kind is OutcomeKind.REJECTED or is_too_large


def _without_smtputf8(mail: Mail) -> Outcome:
    detail = "the server lacks SMTPUTF8, which an address needs that is not ASCII before its @"
    if not mail.recipient.isascii():
        return Outcome.rejected(detail)
    if mail.sender.needs_smtputf8_for_tenant:
        hint = "Use ASCII addresses in the tenant's `from` and `reply_to`."
        return Outcome.try_later(detail, hint=hint)
    return Outcome.channel_fault(detail, hint="Use ASCII addresses in `from` and `reply_to`.")
