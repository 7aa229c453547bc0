"""Runs a command with its output and signals passed through, and keeps the end of that output."""

import errno
import os
import select
import signal
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

FORWARDED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
AWAITED = FORWARDED | {signal.SIGCHLD}
"""Every thread must have these blocked, so block them before starting any."""
_CHUNK = 65536
# More than a pipe holds. Beyond it, the output is from something that the command left running.
_LEFT_IN_A_PIPE = 2 * 2**20
_POLL_SECONDS = 0.1


class Ended(NamedTuple):
    status: int
    """Negative if a signal killed it."""
    tail: bytes

    @property
    def exit_status(self) -> int:
        """As a shell gives it."""
        return self.status if self.status >= 0 else 128 - self.status


class _Output:
    def __init__(self, keep: int) -> None:
        self.tail = b""
        self.is_over = False
        self._keep = keep
        self._lock = threading.Lock()

    def copy(self, source: int, target: int) -> None:
        """Copy until the pipe ends or the command has. If `target` is closed, so is the pipe."""
        with suppress(OSError):
            if not self._copy_to_the_end(source, target):
                # Something that the command left running would die of a closed pipe.
                _spawn(["cat"], {0: source, 1: target})
        os.close(source)

    def _copy_to_the_end(self, source: int, target: int) -> bool:
        """Return whether the pipe has ended, rather than only the command."""
        left = _LEFT_IN_A_PIPE
        while left > 0:
            was_over = self.is_over
            if not select.select([source], [], [], 0 if was_over else _POLL_SECONDS)[0]:
                if was_over:
                    break
                continue
            if not (chunk := os.read(source, _CHUNK)):
                return True
            left -= len(chunk) if was_over else 0
            with self._lock:
                self.tail = (self.tail + chunk)[-self._keep :]
            while chunk:
                select.select([], [target], [])
                chunk = chunk[os.write(target, chunk) :]
        return False


def run_child(command: Sequence[str], keep: int, mask: set[int | signal.Signals]) -> Ended:
    """Run it with this signal mask, and return how it ended. Raises `OSError` at its start."""
    pipes = {target: os.pipe() for target in (1, 2)}
    # If it is ignored, the kernel keeps no exit status.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    outputs = {target: write for target, (_, write) in pipes.items()}
    try:
        pid = _spawn(command, outputs, mask)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        # A script without a first line of "#!", which a shell would run too.
        pid = _spawn(["/bin/sh", "-c", 'exec "$@"', "sh", *command], outputs, mask)
    output, threads = _Output(keep), []
    for target, (read, write) in pipes.items():
        os.close(write)
        threads.append(threading.Thread(target=output.copy, args=(read, target)))
        threads[-1].start()
    status = _wait(pid)
    output.is_over = True
    for thread in threads:
        thread.join()
    return Ended(status, output.tail)


def _spawn(command: Sequence[str], files: dict[int, int], mask: Iterable[int] = ()) -> int:
    """Start a program. `files` has, for some of its descriptors, the one of ours that it gets."""
    return os.posix_spawnp(
        command[0],
        list(command),
        os.environ,
        file_actions=[(os.POSIX_SPAWN_DUP2, ours, its) for its, ours in files.items()],
        setsigmask=mask,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these two.
    )


def open_standard_files() -> None:
    """Put /dev/null in place of any that is closed, or a pipe or socket would get its number."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(number, True)
    os.close(number)


def _wait(pid: int) -> int:
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        received = signal.sigwaitinfo(AWAITED)
        # What a terminal sends, as for Ctrl-C, has no sender and has reached the command too.
        if received.si_signo in FORWARDED and received.si_code <= 0:
            os.kill(pid, received.si_signo)
    return os.waitstatus_to_exitcode(ended[1])
