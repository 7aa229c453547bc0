"""A mail server with PIPELINING and faults. `daemon.testing`'s would cost more than the daemon."""

import asyncio
import email
import re
from typing import Self, cast

from aiosmtpd.smtp import Envelope

from benchmarks.soak.scenario import Json
from benchmarks.soak.tracker import hash_of
from daemon.testing.faults import Fault
from daemon.testing.mail import format_error

_MESSAGE_ID = re.compile(r"^Message-ID: (\S+)", re.MULTILINE)
_OK = b"250 2.0.0 Ok\r\n"
_CLOSING = b"421 4.3.2 Service not available\r\n"
_OUT_OF_ORDER = b"503 5.5.1 Bad sequence of commands\r\n"
_FEATURES = b"250-soak.example.org\r\n250-PIPELINING\r\n250-SIZE 10240000\r\n250 8BITMIME\r\n"


def read_mail(raw: bytes) -> tuple[str, str, tuple[str, ...]]:
    """Return a mail's text, its Message-ID and the hash of each attachment."""
    text, files = raw.decode(), []
    message_id = _MESSAGE_ID.search(text)
    # Parsing a mail costs more than sending it, and few need it.
    if "Content-Transfer-Encoding: base64" in text:
        text = ""
        for part in email.message_from_bytes(raw).walk():
            content = cast(bytes, part.get_payload(decode=True))
            if part.get_filename():
                files.append(hash_of(content))
            elif part.get_content_type() == "text/plain":
                text += content.decode()
    return text, message_id[1] if message_id else "", tuple(files)


class MailServer:
    def __init__(self) -> None:
        self.fault: Fault | None = None
        self.received: list[tuple[str, bytes]] = []
        """The recipient and the content of each mail."""
        self.open: set[asyncio.Transport] = set()

    @property
    def settings(self) -> Json:
        port = self._server.sockets[0].getsockname()[1]
        sender = "Tidings <tidings@example.org>"
        return {"type": "email", "host": "127.0.0.1", "port": port, "tls": "none", "from": sender}

    async def __aenter__(self) -> Self:
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _Session(self), "127.0.0.1", 0)
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._server.close()
        for transport in list(self.open):
            transport.abort()


class _Session(asyncio.Protocol):
    def __init__(self, server: MailServer) -> None:
        self._server = server
        self._unread = b""
        self._envelope = Envelope()
        self._in_data = False
        self._is_over = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._server.open.add(self._transport)
        self._send(self._unless_down(b"220 soak.example.org\r\n"))

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.open.discard(self._transport)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        replies = b""
        while not self._is_over:
            piece, ended, rest = self._unread.partition(b"\r\n.\r\n" if self._in_data else b"\r\n")
            if not ended:
                break
            self._unread = rest
            replies += self._take(piece) if self._in_data else self._answer(piece.decode())
        self._send(replies)

    def _send(self, replies: bytes) -> None:
        if replies and not self._transport.is_closing():
            self._transport.write(replies)
        if replies.endswith(_CLOSING):
            self._transport.close()

    def _unless_down(self, reply: bytes) -> bytes:
        if self._server.fault not in (Fault.FAIL, Fault.HANG):
            return reply
        self._is_over = True
        return _CLOSING if self._server.fault is Fault.FAIL else b""

    def _answer(self, command: str) -> bytes:
        envelope, address = self._envelope, command.partition("<")[2].partition(">")[0]
        match command[:4].upper():
            case "MAIL" if not envelope.mail_from:
                envelope.mail_from, envelope.mail_options = address, command.upper().split()[2:]
                return self._unless_down(_OK)
            case "RCPT" if self._server.fault is Fault.THROTTLE:
                return b"450 4.2.1 Too much mail, try again later\r\n"
            case "RCPT" if envelope.mail_from:
                envelope.rcpt_tos.append(address)
                return _OK
            case "DATA" if envelope.rcpt_tos:
                self._in_data = True
                return b"354 Go on\r\n"
            case "EHLO" | "RSET" as verb:
                self._envelope = Envelope()
                return _FEATURES if verb == "EHLO" else _OK
            case "NOOP":
                return _OK
            case "QUIT":
                return b"221 2.0.0 Bye\r\n"
        return _OUT_OF_ORDER

    def _take(self, content: bytes) -> bytes:
        envelope, self._envelope, self._in_data = self._envelope, Envelope(), False
        raw = content.replace(b"\r\n..", b"\r\n.") + b"\r\n"
        if error := format_error(raw, envelope):
            return f"550 5.6.0 {error}\r\n".encode()
        self._server.received += [(recipient, raw) for recipient in envelope.rcpt_tos]
        if self._server.fault is Fault.CUT:
            self._is_over = True
            self._transport.abort()
        return _OK
