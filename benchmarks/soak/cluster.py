"""A client that fails over between the nodes, on raw keep-alive connections."""

import asyncio
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from benchmarks.clients import Connection, http_request
from benchmarks.soak.nodes import Node

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_CLOSING = re.compile(rb"\r\nconnection: *close", re.IGNORECASE)
_FIRST_TIMEOUT, _LONGEST_TIMEOUT = 3.0, 30.0


class Cluster:
    def __init__(self, nodes: Sequence[Node], token: str) -> None:
        self.nodes = nodes
        self.server_errors: Counter[str] = Counter()
        """Each request that got a 5xx other than 503, and was retried."""
        self._token = token
        self._round_robin = itertools.cycle(nodes)
        self._idle: defaultdict[str, list[Connection]] = defaultdict(list)
        self._in_flight: Counter[Node] = Counter()

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        key: str = "",
        *,
        token: str = "",
        statuses: Collection[int] = range(200, 300),
    ) -> Any:
        """Retry the request on node after node until one answers it, and return the reply."""
        request, seconds = self._encode(method, path, body, key, token), _FIRST_TIMEOUT
        while True:
            status, reply = await self._exchange(next(self._round_robin), request, seconds)
            if status in statuses:
                return reply
            if status >= 500 and status != 503:
                self.server_errors[f"{status} to {method} {path}"] += 1
            elif status not in (0, 503):
                raise RuntimeError(f"{method} {path} {str(body)[:500]}: {status} {reply}")
            # On a busy machine, a long request might never finish within a fixed time.
            seconds = min(seconds + 0.5, _LONGEST_TIMEOUT)
            await asyncio.sleep(0.05 / len(self.nodes))

    async def request(self, node: Node, method: str, path: str) -> tuple[int, Any]:
        """Send one request, and return its status and body. The status is 0 without a reply."""
        return await self._exchange(node, self._encode(method, path), _FIRST_TIMEOUT)

    async def request_in_flight(self, node: Node) -> None:
        """Return when the node has a request that it has not answered."""
        while node.url and not self._in_flight[node]:  # noqa: ASYNC110 (nearly always at once)
            await asyncio.sleep(0.001)

    def close(self, keeping: Collection[str] = ()) -> None:
        """Close the idle connections, but for those to these URLs."""
        for url in self._idle.keys() - keeping:
            for _, writer in self._idle.pop(url):
                writer.close()

    def _encode(
        self, method: str, path: str, body: object = None, key: str = "", token: str = ""
    ) -> bytes:
        headers = {"Authorization": f"Bearer {token or self._token}"}
        return http_request(method, path, body, headers | ({"Idempotency-Key": key} if key else {}))

    async def _exchange(self, node: Node, request: bytes, seconds: float) -> tuple[int, Any]:
        if url := node.url:
            self._in_flight[node] += 1
            try:
                with suppress(OSError, asyncio.IncompleteReadError):
                    async with asyncio.timeout(seconds):
                        return await self._send(url, request)
            finally:
                self._in_flight[node] -= 1
        return 0, None

    async def _send(self, url: str, request: bytes) -> tuple[int, Any]:
        reader, writer = await self._connection(url)
        try:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            length = _LENGTH.search(head)
            content = await reader.readexactly(int(length[1])) if length else b""
        except BaseException:
            writer.close()
            raise
        if _CLOSING.search(head):
            writer.close()
        else:
            self._idle[url].append((reader, writer))
        return int(head[9:12]), json.loads(content) if content.startswith(b"{") else content

    async def _connection(self, url: str) -> Connection:
        while self._idle[url]:
            reader, writer = self._idle[url].pop()
            if not (reader.at_eof() or writer.is_closing()):
                return reader, writer
            writer.close()
        self.close(keeping=[node.url for node in self.nodes])
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        if writer.is_closing():  # uvloop would raise RuntimeError at the write.
            raise ConnectionResetError
        return reader, writer
