"""A program on a pseudo-terminal of its own, which a test reads and types on."""

import asyncio
import os
import re
import sys
from contextlib import asynccontextmanager, suppress

CTRL_C, CTRL_D = "\x03", "\x04"
_PATIENCE = 120  # Only a test that fails waits so long.
_STYLE = re.compile(r"\x1b\[[0-9;]*m|\r")
# Without a controlling terminal, Ctrl-C would send no signal. A test run may also ignore SIGINT.
_TAKE_TERMINAL = """\
import fcntl, signal, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


class Terminal:
    def __init__(self, master, process):
        self._master, self._process = master, process
        self._output, self._seen, self._is_closed = b"", 0, False
        self._changed = asyncio.Event()

    @property
    def screen(self):
        """All that was printed or echoed."""
        return _STYLE.sub("", self._output.decode(errors="replace"))

    def read(self):
        try:
            chunk = os.read(self._master, 65536)
        except OSError:
            chunk = b""
        self._output += chunk
        if not chunk:
            self._is_closed = True
            asyncio.get_running_loop().remove_reader(self._master)
        self._changed.set()

    async def expect(self, pattern):
        """Waits for a match after the last one."""
        wanted = re.compile(pattern)
        await self._until(lambda: wanted.search(self.screen, self._seen) or self._is_closed)
        found = wanted.search(self.screen, self._seen)
        assert found, f"no {pattern!r} in:\n{self.screen}"
        self._seen = found.end()

    def type(self, keys):
        os.write(self._master, keys.encode(errors="surrogateescape"))

    async def asked(self, question):
        await self.expect(f"(?m)^{re.escape(question)}.*: \\Z")

    async def answer(self, question, answer=""):
        await self.asked(question)
        self.type(f"{answer}\n")

    async def status(self):
        await self._until(lambda: self._is_closed)
        return await self._process.wait()

    async def _until(self, condition):
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()
        assert condition(), f"it has stopped at:\n{self.screen}"


@asynccontextmanager
async def python_on_terminal(code, *arguments, **options):
    master, slave = os.openpty()
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", _TAKE_TERMINAL + code, *map(str, arguments)),
        **{"stdin": slave, "stdout": slave, "stderr": slave} | options,
        start_new_session=True,
    )
    os.close(slave)
    terminal, loop = Terminal(master, process), asyncio.get_running_loop()
    loop.add_reader(master, terminal.read)
    try:
        yield terminal
    finally:
        loop.remove_reader(master)
        if process.returncode is None:
            process.kill()
        await process.wait()
        os.close(master)
