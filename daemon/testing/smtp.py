"""A mail server on loopback that refuses what a strict one would, and misbehaves on request."""

import asyncio
import logging
import re
import ssl
from base64 import b64decode
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, AnyStr, Literal, Self, cast, get_args

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, Session, TLSSetupException

from daemon.testing.faults import Fault
from daemon.testing.mail import ReceivedMail, format_error

Stage = Literal["CONNECT", "EHLO", "AUTH", "MAIL", "RCPT", "DATA", "END", "RSET", "QUIT"]
"""A command; or `CONNECT` for the greeting, and `END` for the final dot."""
Reply = str | bytes | Literal[Fault.HANG, Fault.CUT]

_CLOSING = "421 4.3.2 Service not available"
_TOO_MANY_CONNECTIONS = "421 Too many concurrent SMTP connections"
_TOO_MANY_MAILS = "452 4.4.5 Maximum number of messages per session exceeded."
_FAULTS: dict[Fault, dict[Stage, Reply]] = {
    Fault.FAIL: {"CONNECT": _CLOSING, "MAIL": _CLOSING},
    Fault.THROTTLE: {"RCPT": "450 4.2.1 Too much mail, try again later"},
    Fault.HANG: {"CONNECT": Fault.HANG, "MAIL": Fault.HANG},
    Fault.CUT: {"END": Fault.CUT},
}


@dataclass
class _Script:
    stage: Stage
    reply: Reply
    address: str | None
    times: float


class SmtpStandIn:
    """An SMTP server on a loopback port of its own, while it is entered with `async with`.

    With `tls` it insists on STARTTLS, or with `implicit_tls` speaks nothing but TLS. With `login`,
    a user name and a password, it insists on that too. With `tokens`, the mailbox of each OAuth2
    token, it insists on XOAUTH2.
    """

    def __init__(
        self,
        *,
        tls: ssl.SSLContext | None = None,
        implicit_tls: bool = False,
        login: tuple[str, str] | None = None,
        tokens: dict[str, str] | None = None,
        mechanisms: Collection[str] = ("PLAIN", "LOGIN"),
        smtputf8: bool = True,
        size_limit: int = 10_240_000,
        pipelining: bool = True,
    ) -> None:
        self.tls = tls
        self.implicit_tls = implicit_tls
        self.login = login
        self.tokens = tokens
        self.mechanisms = mechanisms
        self.smtputf8 = smtputf8
        self.size_limit = size_limit
        self.pipelining = pipelining
        self.port = 0
        self.fault: Fault | None = None
        self.max_connections: int | None = None
        """With so many open, a further connection is greeted with a 421."""
        self.max_mails: int | None = None
        """After so many mails on a connection, DATA is answered with a 452."""
        self.received: list[ReceivedMail] = []
        self.connections = 0
        """How many were ever made."""
        self.seen: Counter[Stage] = Counter()
        """How often each stage was reached."""
        self._scripts: list[_Script] = []
        self._open: set[_Connection] = set()
        self._changed = asyncio.Event()
        self._server: asyncio.Server | None = None

    @property
    def settings(self) -> dict[str, Any]:
        """The config table of a channel that sends here. With TLS, add `ca_file`."""
        return {
            "type": "email",
            "host": "127.0.0.1",
            "port": self.port,
            "tls": "none" if not self.tls else "implicit" if self.implicit_tls else "starttls",
            "from": "Tidings <tidings@example.org>",
            **({"username": self.login[0], "password": self.login[1]} if self.login else {}),
        }

    @property
    def open_connections(self) -> int:
        return len(self._open)

    def script(
        self, stage: Stage, reply: Reply, *, address: str | None = None, times: int | None = None
    ) -> None:
        """Answer `stage` with `reply`: always or so many `times`, to all or for one `address`.

        An address counts at `MAIL`, `RCPT` and `END`.
        A 421 also closes the connection. `Fault.CUT` at `END` keeps the mail first.
        """
        self._scripts.append(
            _Script(stage, reply, address, float("inf") if times is None else times)
        )

    def clear_scripts(self) -> None:
        self._scripts.clear()

    async def wait_until(self, condition: Callable[[], object], timeout: float = 10) -> None:
        """Return once `condition`, which is about this server, holds."""
        async with asyncio.timeout(timeout):
            while not condition():
                self._changed.clear()
                await self._changed.wait()

    async def hang_up(self, last_words: str = "") -> None:
        """Close the open connections, as a server does with idle ones, and go on listening."""
        leaving = set(self._open)
        for connection in leaving:
            connection.hang_up(last_words)
        await self.wait_until(lambda: leaving.isdisjoint(self._open))

    async def start(self) -> None:
        """Listen; after `stop`, on the same port again."""
        # It logs every command, and a warning about its own code at every login.
        logging.getLogger("mail.log").setLevel(logging.ERROR)
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(self),
            "127.0.0.1",
            self.port,
            reuse_address=True,
            ssl=self.tls if self.implicit_tls else None,
        )
        self.port = self._server.sockets[0].getsockname()[1]

    async def stop(self) -> None:
        """Go down: cut the open connections and refuse new ones."""
        if self._server:
            self._server.close()
            self._server = None
            await self.hang_up()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    def _reach(self, stage: Stage, addresses: list[str]) -> Reply | None:
        self.seen[stage] += 1
        self._changed.set()
        for script in self._scripts:
            if script.stage == stage and script.times and script.address in (None, *addresses):
                script.times -= 1
                return script.reply
        return _FAULTS[self.fault].get(stage) if self.fault else None


class _Connection(SMTP):
    """One client's connection. aiosmtpd checks command order, line length, size and TLS."""

    def __init__(self, stand_in: SmtpStandIn) -> None:
        starttls = None if stand_in.implicit_tls else stand_in.tls
        wants_login = bool(stand_in.login) or stand_in.tokens is not None
        offered = stand_in.mechanisms if stand_in.tokens is None else ["XOAUTH2"]
        super().__init__(
            _Handler(stand_in),
            hostname="stand-in.example.org",
            data_size_limit=stand_in.size_limit,
            enable_SMTPUTF8=stand_in.smtputf8,
            tls_context=starttls,
            require_starttls=True,
            auth_require_tls=bool(starttls) or not wants_login,
            auth_exclude_mechanism={"PLAIN", "LOGIN", "XOAUTH2"}.difference(offered),
            authenticator=self._check_login,
            loop=asyncio.get_running_loop(),
        )
        self._stand_in = stand_in
        self._greeted = False
        self.is_admitted = False
        self.mails = 0
        self._auth_required = wants_login  # as an argument it warns if there is no TLS
        for stage in self._smtp_methods.keys() & get_args(Stage):
            self._smtp_methods[stage] = self._scriptable(cast(Stage, stage))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if self not in self._stand_in._open:  # it is called again after STARTTLS
            self._socket = cast(asyncio.Transport, transport)
            self._stand_in._open.add(self)
            self._stand_in.connections += 1
        super().connection_made(transport)
        if not self._stand_in._server:  # accepted just before `stop`
            self.hang_up()

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._stand_in._open.discard(self)
        self._stand_in._changed.set()

    def eof_received(self) -> bool:
        super().eof_received()
        return False

    def hang_up(self, last_words: str = "") -> None:
        if last_words:
            self._writer.write(last_words.encode() + b"\r\n")
            self._writer.close()
        else:
            self._socket.abort()

    async def smtp_STARTTLS(self, arg: str) -> None:
        with suppress(TLSSetupException):
            await super().smtp_STARTTLS(arg)
        if self._socket.is_closing():
            self.connection_lost(None)  # asyncio does not call it for a failed handshake

    async def push(self, status: AnyStr) -> None:
        reply: str | bytes = status
        if not self._greeted:
            self._greeted = True
            reply = await self.apply_script(self._reach("CONNECT", [])) or status
        line = reply.encode() if isinstance(reply, str) else reply
        await super().push(line)
        if line.startswith(b"421"):
            self._writer.close()

    async def apply_script(self, reply: Reply | None) -> str | bytes | None:
        if reply is Fault.CUT:
            self.hang_up()
        if isinstance(reply, Fault):
            await asyncio.Future()  # cancelled when the connection ends
        return reply

    def _reach(self, stage: Stage, addresses: list[str]) -> Reply | None:
        """Return the scripted reply for `stage`, else that of a limit, if there is one."""
        server = self._stand_in
        reply = server._reach(stage, addresses)
        if stage == "CONNECT" and server.max_connections is not None:
            admitted = sum(connection.is_admitted for connection in server._open)
            if admitted >= server.max_connections:
                return reply or _TOO_MANY_CONNECTIONS
        self.is_admitted = True
        if stage == "DATA" and server.max_mails is not None and self.mails >= server.max_mails:
            return reply or _TOO_MANY_MAILS
        return reply

    def _scriptable(self, stage: Stage) -> Callable[[str], Awaitable[None]]:
        usual = self._smtp_methods[stage]

        async def command(argument: str) -> None:
            addresses = re.findall("<(.*?)>", argument or "")
            reply: Any = await self.apply_script(self._reach(stage, addresses))
            await (self.push(reply) if reply else usual(argument))

        return command

    def _check_login(self, *arguments: Any) -> AuthResult:
        given = tuple(part.decode(errors="replace") for part in arguments[-1])
        return AuthResult(success=given == self._stand_in.login, handled=False)


@dataclass
class _Handler:
    """aiosmtpd's handler: takes the mail once it is complete."""

    stand_in: SmtpStandIn

    async def handle_EHLO(
        self, server: _Connection, session: Session, _: Envelope, name: str, lines: list[str]
    ) -> list[str]:
        session.host_name = name
        return [lines[0], *["250-PIPELINING"] * self.stand_in.pipelining, *lines[1:]]

    async def auth_XOAUTH2(self, server: _Connection, arguments: list[str]) -> AuthResult:
        given = re.fullmatch("user=(.+)\1auth=Bearer (.+)\1\1", b64decode(arguments[1]).decode())
        if given and (self.stand_in.tokens or {}).get(given[2]) == given[1]:
            return AuthResult(success=True)
        await server.challenge_auth('{"status":"400"}')
        return AuthResult(success=False, handled=False)

    async def handle_DATA(
        self, server: _Connection, session: Session, envelope: Envelope
    ) -> str | bytes:
        raw = envelope.original_content or b""
        if error := format_error(raw, envelope):
            return f"550 5.6.0 {error}"
        reply = self.stand_in._reach("END", envelope.rcpt_tos)
        if reply is None or reply is Fault.CUT or reply[:1] in ("2", b"2"):
            server.mails += 1
            self.stand_in.received.append(
                ReceivedMail(
                    str(envelope.mail_from), envelope.rcpt_tos, raw, str(session.host_name)
                )
            )
        return await server.apply_script(reply) or "250 2.0.0 Queued"
