"""`tidings backup`."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument

from daemon.cli.failure import Failure
from daemon.cli.files import atomic_write
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import say


def backup(
    run: GlobalOptions,
    file: Annotated[Path, Argument(metavar="FILE", help="The .tar.gz to write.")],
) -> None:
    """Save the database and the keys, while the daemon runs, and verify the file."""
    with atomic_write(file) as temporary:
        with (
            run.daemon.request("POST", "/v1/backup", no_timeout=True) as response,
            temporary.open("wb") as written,
        ):
            if response.content_type != "application/gzip":
                raise Failure("what came back is not a backup; check the URL")
            size = sum(map(written.write, response.chunks()))
        _verify(temporary)
    words = f"Wrote {file}, {size:,} bytes, and verified it."
    run.show({"file": str(file), "bytes": size, "verified": True}, lambda _: say(words))


def _verify(archive: Path) -> None:
    from daemon.ops.backup_archive import BadArchive, unpack

    # Beside the archive, since /tmp may be memory.
    with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".tidings-") as scratch:
        try:
            unpack(archive, Path(scratch))
        except BadArchive as error:
            raise Failure(f"the backup did not verify, and was not kept: {error}") from None
