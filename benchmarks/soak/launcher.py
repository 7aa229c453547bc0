"""Runs `tidings` with its wall clock offset by the seconds in the file that SOAK_CLOCK names."""

import mmap
import os
import time
from pathlib import Path

CLOCK_VARIABLE = "SOAK_CLOCK"


def shared_number(path: Path) -> "memoryview[float]":
    """Map the file's one float into memory. The daemon reads its clock too often for a read."""
    with path.open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 8)).cast("d")


if __name__ == "__main__":
    offset, true_time = shared_number(Path(os.environ[CLOCK_VARIABLE])), time.time
    time.time = lambda: true_time() + offset[0]

    from daemon.cli import main

    main()
