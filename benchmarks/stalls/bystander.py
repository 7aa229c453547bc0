"""Another tenant's client, which sends a small event every 50 ms and times each answer.

It runs as a process of its own, so that building a large input does not count as a stall.
"""

import asyncio
import select
import socket
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.clients import http_request

_PERIOD = 0.05


@asynccontextmanager
async def bystander(port: int, token: str) -> AsyncIterator[list[float]]:
    """Yield a list that, once this is left, holds the seconds that each answer took."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", __name__, str(port), token),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    assert process.stdout
    await process.stdout.readline()
    latencies: list[float] = []
    try:
        yield latencies
    finally:
        assert process.stdin
        process.stdin.close()
        latencies += map(float, (await process.stdout.read()).split())
    if await process.wait():
        raise RuntimeError("the small events were not all accepted")


def _send_until_told(port: int, token: str) -> None:
    headers = {"Authorization": f"Bearer {token}", "Tidings-Tenant": "bystander"}
    request = http_request("POST", "/v1/events", {"title": "Small", "to": "me"}, headers)
    with socket.create_connection(("127.0.0.1", port)) as connection:

        def timed() -> float:
            began, answer = time.monotonic(), b""
            connection.sendall(request)
            while not answer.endswith(b"}") and (more := connection.recv(4096)):
                answer += more
            if not answer.startswith(b"HTTP/1.1 202"):
                sys.exit(answer.decode())
            return time.monotonic() - began

        print(timed(), flush=True)
        latencies = [timed()]
        while not select.select([sys.stdin], [], [], max(_PERIOD - latencies[-1], 0))[0]:
            latencies.append(timed())
    print(*latencies)


if __name__ == "__main__":
    _send_until_told(int(sys.argv[1]), sys.argv[2])
