"""The daemons under test."""

import asyncio
import os
import re
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path

from benchmarks.soak import fork_server
from benchmarks.soak.launcher import CLOCK_VARIABLE, shared_number
from benchmarks.soak.scenario import TYPES, Json
from daemon.testing.process import DaemonProcess, write_config

_LISTENING = re.compile(r"listening\W+url\W+(http://[^\s\"]+)")


class Node(DaemonProcess):
    module = "benchmarks.soak.launcher"

    def __init__(self, folder: Path, config: Json, server: Json) -> None:
        (folder / "types").mkdir(parents=True, exist_ok=True)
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

    async def close(self) -> None:
        """End whatever is still running."""
        if self._process:
            await self.stop(signal.SIGKILL)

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


class ForkedNode(Node):
    """A node that restarts quickly: each of its processes is forked from one with the imports."""

    _server: asyncio.subprocess.Process | None = None
    _pid = 0

    @property
    def pid(self) -> int:
        return self._pid

    async def start(self) -> None:
        self._server = self._server or await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", fork_server.__name__, "serve", *self._arguments),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=self._env,
            start_new_session=True,
        )
        assert self._server.stdin
        self._server.stdin.write(b"\n")
        first_line, settled = len(self.log), asyncio.Event()
        self._status = asyncio.create_task(self._follow(self._server, settled))
        await settled.wait()
        if not self.url:
            raise RuntimeError("\n".join(["the daemon did not start:", *self.log[first_line:]]))

    def send_signal(self, number: int) -> None:
        if not self._pid:
            raise RuntimeError(f"a node has ended by itself: see {self.folder}/log")
        os.kill(self._pid, number)

    async def stop(self, number: int = signal.SIGTERM) -> int:
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)
        return await asyncio.shield(self._status)

    async def close(self) -> None:
        if self._server and self._server.stdin:
            self._server.stdin.close()
            if not self._status.done():
                with suppress(ProcessLookupError):
                    os.killpg(self._server.pid, signal.SIGKILL)
            await self._status
            await self._server.wait()

    async def _follow(self, server: asyncio.subprocess.Process, settled: asyncio.Event) -> int:
        """Log one process's output, and return its exit status."""
        assert server.stdout
        try:
            async for raw in server.stdout:
                line = raw.decode(errors="replace").rstrip("\n")
                if line.startswith(fork_server.ENDED):
                    return int(line.removeprefix(fork_server.ENDED))
                if line.startswith(fork_server.STARTED):
                    self._pid = int(line.removeprefix(fork_server.STARTED))
                elif line:
                    self.log.append(line)
                if not self.url and (listening := _LISTENING.search(line)):
                    self.url = listening[1]
                    settled.set()
            return await server.wait()
        finally:
            self.url, self._pid = "", 0
            settled.set()
