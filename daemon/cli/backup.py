"""`tidings backup`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Argument

from daemon.cli.failure import Failure, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import say


def backup(
    run: GlobalOptions,
    file: Annotated[Path, Argument(metavar="FILE", help="The .tar.gz to write.")],
) -> None:
    """Save the database and the keys, while the daemon runs."""
    if file.exists() and not file.is_file():
        raise UsageError(f"{file} is not a regular file; name one, such as tidings.tar.gz")
    daemon = run.daemon
    try:
        with (
            _atomic_write(file.resolve()) as temporary,
            daemon.request("POST", "/v1/backup", no_timeout=True) as response,
        ):
            if response.headers.get("content-type") != "application/gzip":
                raise Failure("what came back is not a backup; check the URL")
            size = sum(map(temporary.write, response.iter_bytes()))
    except OSError as error:
        raise Failure(f"cannot write {file}: {error.strerror}") from None
    run.show({"file": str(file), "bytes": size}, lambda _: say(f"Wrote {file}, {size:,} bytes."))


@contextmanager
def _atomic_write(file: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file, with mode 0600, that replaces `file` once it is whole and on disk."""
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=".tidings-backup-")
    try:
        with os.fdopen(descriptor, "wb") as temporary:
            yield temporary
            temporary.flush()
            os.fsync(descriptor)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
