"""Runs other programs, and reads what a process uses from /proc."""

import asyncio
import os
import shutil
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from benchmarks.plan import Sample, Skipped

TIMEOUT_SECONDS = 300.0
"""The longest wait for anything, in seconds."""


def find(*names: str) -> str:
    """Return the path of the first of `names` that is installed, or raise `Skipped`."""
    search = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    for name in names:
        if path := shutil.which(name, path=search):
            return path
    raise Skipped(f"{names[0]} is not on PATH")


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="tidings-bench-") as folder:
        yield Path(folder)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def output_of(*command: str | Path) -> str:
    done = await anyio.run_process(command, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {(done.stderr or done.stdout).decode()}")
    return done.stdout.decode()


async def until(check: Callable[[], Awaitable[object]]) -> None:
    """Poll until `check` is true, backing off so that polling costs little in a long wait."""
    began = time.monotonic()
    with anyio.fail_after(TIMEOUT_SECONDS):
        while not await check():  # noqa: ASYNC110 (another process cannot set an event)
            await anyio.sleep(0.002 + (time.monotonic() - began) / 50)


@asynccontextmanager
async def serving(folder: Path, port: int, *command: str | Path) -> AsyncIterator[int]:
    """Run the command, and yield its process id once it listens."""
    log = folder / "output.log"
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *command, stdout=output, stderr=output, cwd=folder, start_new_session=True
        )

    async def listens() -> bool:
        if process.returncode is not None:
            raise RuntimeError(f"{command[0]} did not start: {log.read_text()}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        await until(listens)
        yield process.pid
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


def cpu_seconds(pid: int) -> float:
    """Return the CPU time of a process and its children, running or exited."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(cpu_seconds(int(child)) for child in children)


def megabytes(pid: int) -> float:
    """Return the process's resident memory, in units of 2**20 bytes."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def peak_megabytes(pid: int) -> float:
    """Return the most resident memory that the process has had since `forget_peak`."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


class Stopwatch:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._cpu_before = cpu_seconds(pid)
        self._began = time.perf_counter()

    def rate(self, messages: int) -> Sample:
        """Return messages a second, and the CPU time for each."""
        return Sample(messages / (time.perf_counter() - self._began), self._cpu() / messages)

    def milliseconds(self, messages: int) -> Sample:
        """Return the elapsed time for all messages, and the CPU time for each."""
        return Sample(1000 * (time.perf_counter() - self._began), self._cpu() / messages)

    def _cpu(self) -> float:
        return cpu_seconds(self._pid) - self._cpu_before
