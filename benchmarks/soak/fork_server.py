"""Imports the daemon once, and forks a new `tidings` for each line on its standard input.

Imports are most of a start, and a soak has a thousand starts.
"""

import gc
import importlib
import os
import sys

from benchmarks.soak.launcher import offset_clock, run_daemon

STARTED, ENDED = "soak: started ", "soak: ended "
_MODULES = (
    "anyio._backends._asyncio",
    "anyio._core._sockets",
    "uvloop",
    "daemon.app",
    "daemon.catalog.markdown_parser",
    "daemon.channels.transport",
    "daemon.channels.email",
    "daemon.channels.telegram",
    "daemon.channels.webpush",
)


def _say(line: str) -> None:
    # A killed daemon may have left half a line.
    os.write(sys.stdout.fileno(), f"\n{line}\n".encode())


def main() -> None:
    offset_clock()
    sys.dont_write_bytecode = False
    # Imported only now, so that no module keeps the true clock.
    from daemon.cli.memory_tuning import tune_memory

    tune_memory()
    for name in _MODULES:
        importlib.import_module(name)
    gc.freeze()  # Or each child's first collection would copy every page.
    while sys.stdin.readline():
        if (pid := os.fork()) == 0:
            _say(f"{STARTED}{os.getpid()}")
            run_daemon()
            return
        _say(f"{ENDED}{os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])}")


if __name__ == "__main__":
    main()
