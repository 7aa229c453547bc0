"""Mail over HTTP, and the SMTP listener's reading of DATA."""

import asyncio
import binascii
from base64 import encodebytes
from itertools import cycle
from unittest.mock import patch

from hypothesis import example, given
from hypothesis import strategies as st

from daemon.api.compat import mail_bodies, smtp_data
from daemon.api.compat.mail_limits import parse_message
from tests.fuzz.strategies import (
    charsets,
    encoded_words,
    examples,
    filled,
    html,
    in_any_charset,
    joined,
    mostly,
    now_and_then_damaged,
    numerals,
    one,
    raw,
    some_of,
    surrogates,
    texts,
)

header_lines = filled(
    "{}: {}\n",
    one("Subject", "From", "To", "X-Priority", "Message-ID", "MIME-Version", "Error", "From x"),
    texts | encoded_words | surrogates | one("Ana <a@example.org>", "a\n b", "1 (Highest)"),
)
names = one("charset", "name", "filename", "boundary")
# With a star, a parameter has a character set and numbered pieces of its own (RFC 2231).
parameters = joined(
    st.one_of(
        filled("; charset={}", charsets),
        filled('; {}="{}"', names, texts | encoded_words),
        filled("; {}*={}''{}", names, charsets, one("a", "%ff", "%00", "+2AA-", "%5Cud800", "é")),
        filled("; {0}*{1}=a; {0}*{2}=b", names, numerals, one("", "0", "1*")),
    ),
    least=0,
    most=2,
)
_ENCODERS = {
    "8bit": bytes,
    "base64": encodebytes,
    "quoted-printable": binascii.b2a_qp,
    "x-uuencode": lambda data: b"begin 644 a\n" + binascii.b2a_uu(data[:45]) + b"end\n",
}


@st.composite
def parts(draw, depth=0):
    kinds = ["text/plain", "text/html", "image/png", "message/delivery-status", "é"]
    nested = ["multipart/mixed", "multipart/alternative", "multipart/digest", "message/rfc822"]
    kind = draw(one(*kinds, *nested * (depth < 2)))
    head, encoding = f"Content-Type: {kind}{draw(parameters)}", "8bit"
    if kind.startswith("multipart/"):
        head += f"; boundary=b{depth}"
        children = draw(st.lists(parts(depth + 1), max_size=2))
        body = b"".join(b"--b%d\n%s\n" % (depth, child) for child in children)
        body += draw(one(b"--b%d--\n" % depth, b""))
    elif kind == "message/rfc822":
        body = draw(parts(depth + 1))
    else:
        encoding = draw(one(*_ENCODERS))
        body = _ENCODERS[encoding](raw(draw(html if kind == "text/html" else in_any_charset)))
    head += f"\nContent-Transfer-Encoding: {draw(mostly(st.just(encoding), one(*_ENCODERS, 'é')))}"
    if disposition := draw(one("", "", "inline", "attachment")):
        head += f"\nContent-Disposition: {disposition}{draw(parameters)}"
    return raw(f"{head}\n\n") + body


mails = st.builds(
    lambda headers, rest, newline: (raw(headers) + rest).replace(b"\n", newline),
    joined(header_lines, least=0, most=3),
    mostly(parts(), texts.map(raw)),
    one(b"\n", b"\r\n", b"\r"),
)
envelopes = some_of(**{"from": texts | surrogates, "to": st.lists(texts, max_size=2)})


@examples(30, long=3000)
@given(now_and_then_damaged(mails), envelopes)
# The library raises on a piece without a number, and on what is a codec but no character set.
@example(b"Content-Type: text/plain; a*0=a; a*=b\n\na", {})
@example(b"Content-Type: text/plain; charset*=a\0''a\n\na", {})
@example(b"Content-Type: image/png; name*=idna''a\n\na", {})
@example(b"Content-Type: multipart/mixed; boundary*=idna''a\n\na", {})
@example(b"Content-Type: image/png; name*=utf-7''+2AA-\n\na", {})  # a lone surrogate
# A long header is cut, and the library takes no other non-ASCII character beside a raw byte.
@example(b"Content-Type: text/plain; a=\xff" + b"x" * 4000 + b"\n\na", {})
def test_any_mail_is_taken_or_refused(sender, mail, envelope):
    sender.post("/v1/inbound/mail", mail, query=envelope)


NEXT_COMMAND = b"QUIT\r\n"
pieces = one(b".", b"..", b"\r\n", b"\r", b"\n", b".\r\n", b"\r\n.\r\n", b"\n.\n", b"a" * 40)
contents = st.just(b"") | st.lists(pieces | st.binary(max_size=3), max_size=12).map(
    lambda chosen: b"".join(chosen) + b"\r\n"
)
chunk_sizes = st.lists(st.integers(1, 7) | st.just(1000), min_size=1, max_size=5)
# A small buffer makes a short line as awkward as one of 64 KiB.
buffer_limits = one(1, 2, 5, 16, 65536)


def stuffed(content):
    lines = content.split(b"\r\n")
    return b"\r\n".join(b"." + line if line.startswith(b".") else line for line in lines)


async def transfer(content, sizes, limit):
    """What the listener makes of `content`, and what it leaves unread."""
    reader = asyncio.StreamReader(limit)

    async def feed(wire):
        for size in cycle(sizes):
            if not wire:
                return reader.feed_eof()
            reader.feed_data(wire[:size])
            wire = wire[size:]
            await asyncio.sleep(0)
        return None

    async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
        tasks.create_task(feed(stuffed(content) + b".\r\n" + NEXT_COMMAND))
        mail = b"".join([piece async for piece in smtp_data.read_data(reader)])
        return mail, await reader.read()


@examples(50, long=6000)
@given(contents, chunk_sizes, buffer_limits)
@example(b".\r\n.\r\n", [1], 1)
async def test_dot_stuffing_is_undone_however_the_data_is_chunked(content, sizes, limit):
    assert await transfer(content, sizes, limit) == (content, NEXT_COMMAND)


bodies = st.lists(one(b"a", b"\r\n", b"\n", b"--", b"\xff", b"=41", b" "), max_size=60).map(
    b"".join
)


@examples(100, long=5000)
@given(st.lists(bodies, min_size=1, max_size=3), one(b"\n", b"\r\n"))
def test_setting_long_bodies_aside_changes_no_part(parts, end):
    def bodies_of(mail):
        long = mail_bodies.LongBodies(mail)
        return [b"".join(long.of(part)) for part in parse_message(long.rest).get_payload()]

    lines = [b"Content-Type: multipart/mixed; boundary=b", b""]
    lines += [line for part in parts for line in (b"--b", b"X: y", b"", part)]
    mail = end.join([*lines, b"--b--"])
    whole = bodies_of(mail)
    with patch.object(mail_bodies, "_LONG_BODY", 16):
        assert bodies_of(mail) == whole
