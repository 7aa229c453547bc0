"""Writes a file that a command makes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from daemon.cli.failure import Failure, UsageError


@contextmanager
def atomic_write(file: Path) -> Iterator[Path]:
    """Yield a temporary file, with mode 0600, that replaces `file` once it is whole and on disk."""
    if file.exists() and not file.is_file():
        raise UsageError(f"{file} is not a regular file; name one")
    target = file.resolve()
    try:
        descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".tidings-")
        try:
            yield Path(name)
            os.fsync(descriptor)
            Path(name).replace(target)
        finally:
            os.close(descriptor)
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise Failure(f"cannot write {file}: {error.strerror}") from None
