"""Load generators. They use raw sockets, because they share the cores with the server."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, closing

import anyio

from benchmarks.programs import TIMEOUT_SECONDS

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def http_request(
    method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None
) -> bytes:
    """Return a request with these bytes as its body, or with anything else as JSON."""
    content = (
        body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    )
    fields = {"Host": "127.0.0.1", "Content-Type": "application/json", **(headers or {})}
    lines = [f"{name}: {value}" for name, value in fields.items()]
    head = [f"{method} {path} HTTP/1.1", *lines, f"Content-Length: {len(content)}", "", ""]
    return "\r\n".join(head).encode() + content


@asynccontextmanager
async def connected(port: int) -> AsyncIterator[Connection]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer), anyio.fail_after(TIMEOUT_SECONDS):
        yield reader, writer


async def send_requests(port: int, requests: Iterable[bytes], connections: int) -> list[bytes]:
    """Send the requests, one at a time on each connection; return the bodies in order."""
    waiting, replies = enumerate(requests), {}

    async def publisher() -> None:
        async with connected(port) as (reader, writer):
            for index, request in waiting:
                writer.write(request)
                head = await reader.readuntil(b"\r\n\r\n")
                length = _LENGTH.search(head)
                replies[index] = await reader.readexactly(int(length[1])) if length else b""
                if not head.startswith(b"HTTP/1.1 2"):
                    raise RuntimeError(f"refused: {(head + replies[index]).decode()}")

    async with anyio.create_task_group() as tasks:
        for _ in range(connections):
            tasks.start_soon(publisher)
    return [replies[index] for index in range(len(replies))]


async def send_mails(port: int, mails: Iterable[tuple[str, str]], connections: int) -> None:
    """Send each pair of address and content by SMTP, with the envelope pipelined."""
    waiting = iter(mails)

    async def publisher() -> None:
        async with connected(port) as (reader, writer):

            async def exchange(text: str, *codes: bytes) -> None:
                writer.write(text.encode())
                for code in codes:
                    while (line := await reader.readline())[3:4] == b"-":
                        pass
                    if not line.startswith(code):
                        raise RuntimeError(f"refused: {line.decode()}")

            await exchange("", b"220")
            await exchange("EHLO example.org\r\n", b"250")
            for address, content in waiting:
                envelope = f"MAIL FROM:<bench@example.org>\r\nRCPT TO:<{address}>\r\nDATA\r\n"
                await exchange(envelope, b"250", b"250", b"354")
                await exchange(f"{content}\r\n.\r\n", b"250")

    async with anyio.create_task_group() as tasks:
        for _ in range(connections):
            tasks.start_soon(publisher)
