"""A web server on loopback apart from the daemon, for a logo or an application's page."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from typing import NamedTuple


class OtherOrigin(NamedTuple):
    origin: str
    requests: list[str]
    """The head of each, in lower case."""


@asynccontextmanager
async def serving(files):
    """`files` has a media type and a text for each path."""
    requests = []

    async def answer(reader, writer):
        # Browsers open spare connections, and close them unused.
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            requests.append((await reader.readuntil(b"\r\n\r\n")).decode().lower())
            path = requests[-1].split()[1]
            status = "200 OK" if path in files else "404 Not Found"
            kind, text = files.get(path, ("text/plain", ""))
            head = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nConnection: close"
            writer.write(f"{head}\r\n\r\n{text}".encode())

    with closing(await asyncio.start_server(answer, "127.0.0.1", 0)) as server:
        yield OtherOrigin(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", requests)
