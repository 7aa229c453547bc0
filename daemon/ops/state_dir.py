"""The state folder: its files, and the lock that keeps a second daemon out."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from daemon.config.redaction import remember_secret
from daemon.model.errors import CannotStart

DATABASE = "tidings.db"
LAST_CONFIG = "last-config"
ADMIN_TOKEN = "admin-token"
CONTROL_SOCKET = "control.sock"
BACKUP_SCRATCH = "backup.tmp"
UPGRADE_BACKUP = "before-upgrade.tar.gz"
SYSTEMD_RUNTIME_DIR = Path("/run/tidings")
_LONGEST_SOCKET_PATH = 100


@contextmanager
def own_state_dir(
    folder: Path, advice: str = "stop it, or give this one a server.state_dir of its own"
) -> Iterator[None]:
    """Make the folder and lock it. The kernel frees the lock however the process ends."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("a+")
    except OSError as error:
        raise CannotStart(f"server.state_dir: cannot use {folder}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(
                f"another Tidings daemon is already using {folder}; {advice}"
            ) from None
        yield


def check_config_is_named(folder: Path, config_path: Path | None) -> None:
    """Remember which config file a folder runs with, and refuse to run it without one.

    The built-in settings have none of its channels or people, and would serve its events wrongly.
    """
    marker = folder / LAST_CONFIG
    if config_path:
        # It is only a safeguard, so a full disk must not keep the daemon from starting.
        with suppress(OSError):
            if not marker.exists() or marker.read_bytes() != bytes(config_path):
                marker.write_bytes(bytes(config_path))
    elif marker.exists():
        raise CannotStart(
            f"{folder} was last run with --config {os.fsdecode(marker.read_bytes())}. Name that "
            f"file again, or delete {marker} to run this installation without a config"
        )


def admin_token(folder: Path) -> str:
    """Return the token of an installation without keys, making it the first time."""
    path = folder / ADMIN_TOKEN
    try:
        path.touch(0o600)
        if not (token := path.read_text().strip()):
            path.write_text(f"{(token := secrets.token_urlsafe(32))}\n")
    except OSError as error:
        raise CannotStart(f"cannot write {path}: {error.strerror}") from None
    remember_secret(token)
    return token


def control_socket(state_dir: Path) -> Path:
    """Return the socket's path: under systemd in the runtime folder, which others can enter."""
    runtime_dir = os.environ.get("RUNTIME_DIRECTORY", "").split(":")[0]
    return (Path(runtime_dir) if runtime_dir else state_dir) / CONTROL_SOCKET


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """Yield a name for `path` that fits a socket address, however deep its folder is."""
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
