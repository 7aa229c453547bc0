"""The folder in which `sendmail` leaves mail for a daemon that is away, and its files.

Anyone may add a file. Only the daemon can list the folder, and only it and the writer can read one.
"""

import ctypes
import json
import os
import re
import secrets
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SYSTEM_SPOOL = Path("/var/spool/tidings")
IN_STATE_DIR = "spool"
FINISHED = re.compile(r"\d{1,20}-[0-9a-f]{32}\.mail")
UNFINISHED = re.compile(r"\d{1,20}-[0-9a-f]{32}\.tmp")

# Setgid gives each file the daemon's group. Sticky keeps users from removing each other's.
_FOLDER_MODE = 0o3733
_FILE_MODE = 0o640
_LONGEST_ENVELOPE = 2**20


class Envelope(NamedTuple):
    """A file's first line, as JSON. The mail follows."""

    sender: str
    recipients: list[str]
    token_digest: str | None = None
    tenant: str | None = None


class SpooledMail(NamedTuple):
    envelope: Envelope
    content: bytes
    owner: int
    written_at: float


def new_mail_id() -> str:
    """Return a name that sorts by time, and that no other user can guess."""
    return f"{time.time_ns()}-{secrets.token_hex(16)}"


def open_spool(named: Path | None, state_dir: Path) -> Path:
    """Return the daemon's spool, made if need be. Raises `OSError`."""
    with suppress(OSError):
        named = named or (SYSTEM_SPOOL if SYSTEM_SPOOL.stat().st_uid == os.geteuid() else None)
    folder = named or state_dir / IN_STATE_DIR
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if named and stat.S_IMODE(folder.stat().st_mode) != _FOLDER_MODE:
        if not all(
            FINISHED.fullmatch(n.name) or UNFINISHED.fullmatch(n.name) for n in folder.iterdir()
        ):
            raise OSError(None, "it holds other files; give the spool a folder of its own")
        folder.chmod(_FOLDER_MODE)
    os.scandir(folder).close()
    return folder


def write_mail(folder: Path, mail_id: str, envelope: Envelope, content: bytes) -> None:
    """Leave a mail, whole and on disk. Raises `OSError`, and then leaves nothing."""
    unfinished, finished = folder / f"{mail_id}.tmp", folder / f"{mail_id}.mail"
    descriptor = os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            # Elsewhere, the file's group is the writer's, whose other members must not read it.
            if folder.stat().st_mode & stat.S_ISGID:
                os.fchmod(descriptor, _FILE_MODE)
            file.writelines([json.dumps(envelope._asdict()).encode(), b"\n", content])
            file.flush()
            os.fsync(descriptor)
            unfinished.rename(finished)
            # A writer may not open the folder, and so cannot `fsync` the new name.
            ctypes.CDLL(None).syncfs(descriptor)
    except OSError:
        unfinished.unlink(missing_ok=True)
        raise


def read_mail(path: Path, largest: int) -> SpooledMail:
    """Read a file that anyone may have made, once. Raises `OSError` or `ValueError`."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode) or found.st_nlink != 1:
            raise ValueError("it is no plain file")
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            line = file.readline(_LONGEST_ENVELOPE)
            content = file.read(min(found.st_size, largest) + 1)
    finally:
        os.close(descriptor)
    if len(content) > largest:
        raise ValueError(f"it is larger than {largest:,} bytes")
    return SpooledMail(_envelope(line), content, found.st_uid, found.st_mtime)


def _envelope(line: bytes) -> Envelope:
    from pydantic import TypeAdapter, ValidationError  # here, since `sendmail` never needs them

    try:
        return TypeAdapter(Envelope).validate_json(line)
    except ValidationError:
        raise ValueError("it was not written by tidings-sendmail") from None
