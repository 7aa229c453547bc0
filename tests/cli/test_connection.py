"""What the commands make of the connection to the daemon, and of what else may answer."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme

from daemon.cli import connection

ACCEPTED = b'HTTP/1.1 202 Accepted\r\nContent-Length: 11\r\n\r\n{"id": "7"}'
TOO_LARGE = (
    b"HTTP/1.1 413 Too Large\r\nContent-Type: application/problem+json\r\n"
    b'Content-Length: 23\r\n\r\n{"detail": "too large"}'
)


@asynccontextmanager
async def answering(answer, tls=None):
    """Yields a port that answers a request's head and closes, and the heads that it got."""
    heads = []

    async def serve(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        await reader.read(1000)
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1], heads


async def test_tls_trusts_the_systems_authorities_and_no_others(tidings, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setattr(connection, "_tls_context", connection._tls_context.__wrapped__)
    async with answering(ACCEPTED, tls) as (port, heads):
        line = ["send", "Hi", "--url", f"https://127.0.0.1:{port}/é x/"]
        assert "CERTIFICATE_VERIFY_FAILED" in (await tidings(*line)).complaint(3)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        assert await tidings(*line) == (0, "7\n", "")
    assert [head.split()[1] for head in heads] == [b"/%C3%A9%20x/v1/events"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"", "closed connection without response"),
        (b"220 mail.example.org\r\n", "not HTTP"),
        (ACCEPTED[:-3], "before the end"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n", "before the end"),
        (b"HTTP/1.1 301 Moved\r\nLocation: /\r\n\r\n", "answered 301 Moved"),
    ],
)
async def test_a_broken_answer_is_named(tidings, answer, cause):
    async with answering(answer) as (port, _):
        ended = await tidings("send", "Hi", "--url", f"http://127.0.0.1:{port}")
    assert cause in ended.complaint(3)


async def test_a_refusal_is_read_though_the_upload_was_cut_short(tidings, tmp_path):
    (file := tmp_path / "large").write_bytes(bytes(30 * 2**20))
    async with answering(TOO_LARGE) as (port, _):
        ended = await tidings("send", "--attach", file, "--url", f"http://127.0.0.1:{port}")
    assert ended.complaint(1) == "tidings: too large"


@pytest.mark.parametrize(
    "url",
    ["http://", "ftp://a", "http://a:b", "http://[", "http://a b", "http://a..b", "http://a\nb"],
)
async def test_a_url_that_is_none_is_refused(tidings, url):
    assert "--url must look like" in (await tidings("status", "--url", url)).complaint(2)
