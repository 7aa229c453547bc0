"""Recognises a shortage on this machine, which is no message's fault."""

import errno
import os

from daemon.model.errors import Unavailable

_SHORTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.ENOBUFS}
_DEEPEST_CAUSE = 10
_ORDINARY_NEED = 32 * 2**20


class Shortage(Unavailable):
    def __init__(self, lacking: str) -> None:
        super().__init__(f"this machine is short of something: {lacking}")
        self.lacking = lacking


def shortage(error: BaseException | None = None) -> str | None:
    """Return what the machine lacks: descriptors, memory or disk. `None` if it lacks nothing.

    Libraries hide such errors behind others, so it also tries to open a file.
    """
    for _ in range(_DEEPEST_CAUSE):
        if isinstance(error, Shortage):
            return error.lacking
        if isinstance(error, MemoryError) and _is_out_of_memory():
            return os.strerror(errno.ENOMEM)
        if isinstance(error, OSError) and error.errno in _SHORTAGES:
            return os.strerror(error.errno)
        error = error and (error.__cause__ or error.__context__)
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as failure:
        return failure.strerror if failure.errno in _SHORTAGES else None
    return None


def _is_out_of_memory() -> bool:
    """Tell a machine without memory from a message that has asked for an absurd amount."""
    try:
        return not bytes(_ORDINARY_NEED)
    except MemoryError:
        return True
