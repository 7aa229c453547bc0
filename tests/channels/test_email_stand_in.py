"""The stand-in refuses what a strict server would, or the other tests prove little."""

import asyncio
import ssl
from contextlib import closing

import pytest

from daemon.testing.faults import Fault
from daemon.testing.smtp import SmtpStandIn

HEAD = b"From: a@example.org\r\nDate: Fri, 02 Jan 2026 03:04:05 +0000\r\n"
ENVELOPE = [b"MAIL FROM:<a@example.org>", b"RCPT TO:<b@example.org>"]


async def last_reply(server, *commands):
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    with closing(writer):
        await reader.readline()
        for command in [b"EHLO example.org", *commands]:
            writer.write(command + b"\r\n")
            while (reply := await reader.readline())[3:4] == b"-":
                pass
        return int(reply[:3])


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (HEAD + b"\r\n" + b"x" * 998, 250),
        (HEAD + b"\r\n" + b"x" * 999, 550),
        (HEAD + b"\r\nbare\nLF", 550),
        (HEAD + b"\r\nbare\rCR", 550),
        (HEAD + b"\r\nNUL\0", 550),
        (HEAD + "\r\né".encode(), 550),
        (HEAD.replace(b"Date", b"Sent") + b"\r\nHello", 550),
        (HEAD.replace(b"From", b"Reply-To") + b"\r\nHello", 550),
    ],
    ids=range(8),
)
async def test_only_a_legal_mail_is_taken(content, code):
    async with SmtpStandIn() as server:
        assert await last_reply(server, *ENVELOPE, b"DATA", content + b"\r\n.") == code
    assert len(server.received) == (code == 250)


@pytest.mark.parametrize(("options", "code"), [(b"", 550), (b" SMTPUTF8", 250)])
async def test_an_8_bit_header_needs_smtputf8(options, code):
    sender = ENVELOPE[0] + b" BODY=8BITMIME" + options
    content = HEAD + "Subject: é\r\n\r\n.".encode()
    async with SmtpStandIn() as server:
        assert await last_reply(server, sender, ENVELOPE[1], b"DATA", content) == code


async def test_a_login_before_tls_is_refused():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    async with SmtpStandIn(tls=context, login=("a", "b")) as server:
        assert await last_reply(server, b"AUTH PLAIN AGEAYg==") == 530


async def test_throttling_is_a_450_for_the_recipient():
    async with SmtpStandIn() as server:
        server.fault = Fault.THROTTLE
        assert await last_reply(server, *ENVELOPE) == 450
