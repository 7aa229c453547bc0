"""The daemons under test, and a client that fails over between them."""

import asyncio
import itertools
import os
import resource
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks.soak.launcher import CLOCK_VARIABLE, shared_number
from benchmarks.soak.scenario import TYPES, Json
from daemon.testing.process import DaemonProcess, write_config


class Node(DaemonProcess):
    module = "benchmarks.soak.launcher"

    def __init__(self, folder: Path, config: Json, server: Json) -> None:
        (folder / "types").mkdir(parents=True)
        write_config(folder / "types/soak.toml", TYPES)
        clock_file = folder / "clock"
        clock_file.write_bytes(bytes(8))
        self.folder = folder
        self.clock_offset = shared_number(clock_file)
        self.lock = asyncio.Lock()
        """Held by a fault during which no other may stop or reconfigure the process."""
        paths = {"listen": "127.0.0.1:0", "state_dir": "state", "types_dir": "types"}
        behaviour = {"shutdown_timeout": "2s", "auto_reload": False, "timezone": "UTC"}
        self.config: Json = config | {"server": paths | behaviour | server}
        self.config_path = folder / "tidings.toml"
        write_config(self.config_path, self.config)
        super().__init__(self.config_path, {CLOCK_VARIABLE: str(clock_file)})

    async def stop(self, number: int = signal.SIGTERM) -> int:
        try:
            return await super().stop(number)
        finally:
            self.url = ""  # The port may be someone else's from now on.

    def send_signal(self, number: int) -> None:
        try:
            super().send_signal(number)
        except ProcessLookupError:
            raise RuntimeError(f"a node has ended by itself: see {self.folder}/log") from None

    def limit_files(self, size: int) -> None:
        if self.url:
            with suppress(ProcessLookupError):
                resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))  # noqa: PTH208


class Cluster:
    def __init__(self, nodes: Sequence[Node], http: aiohttp.ClientSession) -> None:
        self.nodes = nodes
        self._http = http
        self._round_robin = itertools.cycle(nodes)

    async def call(self, method: str, path: str, body: object = None, key: str = "") -> Any:
        """Retry the request on node after node until one accepts it, and return the reply."""
        while True:
            node = next(self._round_robin)
            status, reply = await self.request(node, method, path, body, key)
            if 200 <= status < 300:
                return reply
            if status not in (0, 503):
                raise RuntimeError(f"{method} {path} {body}: {status} {reply}")
            await asyncio.sleep(0.05 / len(self.nodes))

    async def request(
        self, node: Node, method: str, path: str, body: object = None, key: str = ""
    ) -> tuple[int, Any]:
        """Send one request, and return its status and body. The status is 0 without a reply."""
        if node.url:
            headers = {"Idempotency-Key": key} if key else {}
            with suppress(aiohttp.ClientError, TimeoutError):
                request = self._http.request(method, node.url + path, json=body, headers=headers)
                async with request as reply:
                    return reply.status, await reply.json(content_type=None)
        return 0, None
