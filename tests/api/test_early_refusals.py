"""A request that is refused before its body is read, as a proxy passes it on."""

import asyncio
from contextlib import closing

import pytest

from tests.support.site import ADMIN_TOKEN

pytestmark = pytest.mark.sqlite_only

SIZE = 20_000_000
NEXT = (
    f"POST /topic HTTP/1.1\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nContent-Length: 2\r\n\r\nHi"
).encode()


@pytest.mark.parametrize(
    "rest_of_head",
    [
        "HTTP/1.0",
        "HTTP/1.1\r\nConnection: close",  # as nginx sends it
        # Caddy 2.6 would send another client's request in place of the body, if it were kept open.
        "HTTP/1.1\r\nExpect: 100-continue",
    ],
)
async def test_the_connection_is_closed_but_only_after_the_body(site, monkeypatch, rest_of_head):
    monkeypatch.setattr("daemon.api.connections.LINGER_SECONDS", 60)
    async with site.run() as daemon, asyncio.timeout(30):
        reader, writer = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
        with closing(writer):
            writer.write(
                f"POST /v1/events {rest_of_head}\r\nContent-Length: {SIZE}\r\n\r\n".encode()
            )
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 401 ")
            assert b"connection: close" in head
            writer.write(bytes(SIZE - 1))
            await writer.drain()
            writer.write(b"." + NEXT)
            assert (await reader.read()).endswith(b"}")
        assert (await daemon.get("/v1/events"))["items"] == []
