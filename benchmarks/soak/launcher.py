"""Runs `tidings` with its wall clock offset by the seconds in the file that SOAK_CLOCK names."""

import mmap
import os
import sys
import time
from pathlib import Path

CLOCK_VARIABLE = "SOAK_CLOCK"


def shared_number(path: Path) -> "memoryview[float]":
    """Map the file's one float into memory. The daemon reads its clock too often for a read."""
    with path.open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 8)).cast("d")


def offset_clock() -> None:
    offset, true_time = shared_number(Path(os.environ[CLOCK_VARIABLE])), time.time
    time.time = lambda: true_time() + offset[0]


def run_daemon() -> None:
    # Under the file size limit of a full disk, Python would leave truncated bytecode behind.
    sys.dont_write_bytecode = True

    from daemon.cli import main

    main()


if __name__ == "__main__":
    offset_clock()
    run_daemon()
