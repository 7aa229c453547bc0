"""The real `tidings serve`, as a child process."""

import asyncio
import os
import re
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import tomli_w

_START_SECONDS = 60
_LISTENING = re.compile(r"listening\W+url\W+(http://[^\s\"]+)")


def write_config(path: Path, config: Mapping[str, Any]) -> None:
    """Write a config file atomically, so that a running daemon never sees half of it."""
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(tomli_w.dumps(config), encoding="utf-8")
    draft.replace(path)


class DaemonProcess:
    """A daemon that runs while entered with `async with`, and can be killed and restarted."""

    module = "daemon"
    """What `python -m` runs. A subclass may name a launcher of its own."""

    def __init__(self, config: Path | None, env: Mapping[str, str] | None = None) -> None:
        self.url = ""
        """Where it listens. With port 0 in `server.listen`, that changes with every start."""
        self.log: list[str] = []
        """All that it has printed, over all its starts."""
        self._arguments = ["--config", str(config)] if config else []
        self._env = {**os.environ, **(env or {})}
        self._process: asyncio.subprocess.Process | None = None
        self._reading: asyncio.Task[None] | None = None

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    async def start(self) -> None:
        """Start it and wait until it listens. Raises `RuntimeError`, with its output, if not."""
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", self.module, "serve", *self._arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=self._env,
            start_new_session=True,  # Ctrl-C is for the parent, which then stops it.
        )
        self.url, first_line, settled = "", len(self.log), asyncio.Event()
        self._reading = asyncio.create_task(self._read(self._process, settled))
        try:
            await asyncio.wait_for(settled.wait(), _START_SECONDS)
        finally:
            if not self.url:
                await self.stop(signal.SIGKILL)
        if not self.url:
            raise RuntimeError("\n".join(["the daemon did not start:", *self.log[first_line:]]))

    def send_signal(self, number: int) -> None:
        assert self._process
        self._process.send_signal(number)

    async def stop(self, number: int = signal.SIGTERM) -> int:
        """Signal it, wait for it to end, and return its exit status."""
        assert self._process
        assert self._reading
        if self._process.returncode is None:
            self._process.send_signal(number)
        await self._reading
        return await self._process.wait()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, error_type: object, *rest: object) -> None:
        await self.stop(signal.SIGKILL if error_type else signal.SIGTERM)

    async def _read(self, process: asyncio.subprocess.Process, settled: asyncio.Event) -> None:
        assert process.stdout
        async for line in process.stdout:
            self.log.append(line.decode(errors="replace").rstrip("\n"))
            if not self.url and (listening := _LISTENING.search(self.log[-1])):
                self.url = listening[1]
                settled.set()
        await process.wait()
        settled.set()
