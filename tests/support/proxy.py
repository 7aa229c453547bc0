"""An HTTP and SOCKS5 proxy on loopback, which alone knows the name `behind.test`."""

import asyncio
import ipaddress
from base64 import b64encode
from contextlib import suppress
from urllib.parse import quote, urlsplit

HIDDEN = "behind.test"
USER, PASSWORD = "ana", "p@ss/word"


class ProxyStandIn:
    """Its answer to CONNECT waits briefly, so that a server's greeting is in the same packet."""

    def __init__(self, scheme):
        self.scheme = scheme
        self.hosts = []
        self._tasks = set()

    @property
    def url(self):
        return f"{self.scheme}://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}"

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *exception):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        negotiate = self._http if self.scheme == "http" else self._socks
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            if wanted := await negotiate(reader, writer):
                await self._relay(reader, writer, *wanted)
        writer.close()

    async def _http(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        if b64encode(f"{USER}:{PASSWORD}".encode()) not in head:
            writer.write(b"HTTP/1.1 407 Log in\r\nContent-Length: 0\r\n\r\n")
            return None
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if method == "CONNECT":
            return url.hostname, url.port, b"HTTP/1.1 200 OK\r\n\r\n", b""
        return url.hostname, url.port, b"", head.replace(f"http://{url.netloc}".encode(), b"", 1)

    async def _socks(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await reader.readexactly(1)
        await counted()
        writer.write(b"\5\2")
        await reader.readexactly(1)
        is_known = (await counted(), await counted()) == (USER.encode(), PASSWORD.encode())
        writer.write(b"\1\0" if is_known else b"\1\1")
        if not is_known:
            return None
        is_name = (await reader.readexactly(4))[3] == 3
        host = await counted() if is_name else ipaddress.ip_address(await reader.readexactly(4))
        port = int.from_bytes(await reader.readexactly(2))
        return host.decode() if is_name else str(host), port, b"\5\0\0\1" + bytes(6), b""

    async def _relay(self, reader, writer, host, port, answer, request):
        self.hosts.append(host)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            with suppress(TimeoutError):
                answer += await asyncio.wait_for(far_reader.read(4096), 0.05)
            writer.write(answer)
            far_writer.write(request)
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
        finally:
            far_writer.close()


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()
