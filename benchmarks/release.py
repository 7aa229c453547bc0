"""Unpacks the daemon of release 0.1, which some measurements compare with."""

import compileall
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.plan import Skipped
from benchmarks.programs import find, temporary_folder

COMMIT = "8461e54"
REPOSITORY = Path(__file__).parent.parent


@contextmanager
def release() -> Iterator[Path]:
    """Yield a temporary folder with the compiled `daemon/` of `COMMIT`, or raise `Skipped`."""
    archive = subprocess.run(
        [find("git"), "-C", REPOSITORY, "archive", COMMIT, "daemon"], capture_output=True
    )
    if archive.returncode:
        raise Skipped(f"commit {COMMIT} is not in this checkout")
    with temporary_folder() as folder:
        subprocess.run([find("tar"), "-x", "-C", folder], input=archive.stdout, check=True)
        compileall.compile_dir(folder, quiet=1)
        yield folder


def environment_for(source: Path | None) -> dict[str, str]:
    """Return the variables with which Python imports `daemon` from `source`, or from here."""
    return {
        "PYTHONPATH": str(source or REPOSITORY),
        "PYTHONSAFEPATH": "1",  # Or the working directory would come first.
        "PYTHONDONTWRITEBYTECODE": "",  # An installed package has compiled modules.
    }
