"""Finds the local daemon's control socket."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from daemon.cli.client import by_socket
from daemon.cli.failure import NoDaemon, Unreachable
from daemon.config.paths import default_state_dir
from daemon.config.problems import Diagnostics, Source
from daemon.config.server_folders import read_folders
from daemon.ops.state_dir import CONTROL_SOCKET, SYSTEMD_RUNTIME_DIR


def find_socket(config: Path | None) -> Path:
    """Return the path of the control socket, or raise `Unreachable`.

    Outside the folder that `config` names, a daemon counts only if it runs that file.
    """
    diagnostics = Diagnostics()
    named = _named_folder(config, diagnostics)
    folders = list(dict.fromkeys(filter(None, [named, *_default_folders()])))
    first_error = None
    for folder in folders:
        socket = folder / CONTROL_SOCKET
        if _is_absent(socket):
            continue
        try:
            with by_socket(socket) as daemon:
                if config is None or folder == named:
                    return socket
                running = daemon.get("/v1/status")["config"]
        except Unreachable as error:
            first_error = first_error or error
            continue
        if _same_file(running, config):
            return socket
        first_error = first_error or Unreachable(
            f"no daemon is running {config}; the one at {socket} runs {running or 'no config'}"
        )
    if diagnostics.problems:
        raise Unreachable(
            f"cannot find the daemon from its config ({diagnostics.problems[0]}); "
            f"give --socket, with the {CONTROL_SOCKET} in its state folder"
        )
    raise first_error or Unreachable(
        f"no daemon is running: there is no {CONTROL_SOCKET} in {', '.join(map(str, folders))}; "
        "start `tidings serve`, or give --config, --socket or --url"
    )


def socket_of_state(config: Path) -> Path:
    """Return the socket of the daemon whose state `config` names, whichever file that runs.

    Raises `NoDaemon`.
    """
    named = _named_folder(config, Diagnostics())
    if named and not _is_absent(named / CONTROL_SOCKET):
        return named / CONTROL_SOCKET
    if all(_is_absent(folder / CONTROL_SOCKET) for folder in _default_folders()):
        raise NoDaemon("no daemon is running")
    return find_socket(config if named else None)


def _named_folder(config: Path | None, diagnostics: Diagnostics) -> Path | None:
    folders = read_folders(Source(config and config.absolute(), diagnostics), "state_dir")
    return (folders or {}).get("state_dir")


def _default_folders() -> Iterator[Path]:
    if runtime_dir := os.environ.get("RUNTIME_DIRECTORY"):
        yield Path(runtime_dir.split(":")[0])
    yield default_state_dir()
    yield SYSTEMD_RUNTIME_DIR


def _is_absent(socket: Path) -> bool:
    """Return whether it is known to be missing. Connecting reports a lack of permission."""
    with suppress(PermissionError):
        return not socket.exists()
    return False


def _same_file(running: str | None, config: Path) -> bool:
    return running is not None and os.path.realpath(running) == os.path.realpath(config)
