"""Finds the local daemon's control socket, also while its config file is half edited."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from daemon.cli.client import by_socket
from daemon.cli.failure import Unreachable
from daemon.config.problems import Diagnostics, Source
from daemon.config.settings import default_state_dir
from daemon.config.snapshot import read_state_settings
from daemon.config.values import Reading
from daemon.ops.state_dir import CONTROL_SOCKET, SYSTEMD_RUNTIME_DIR

_STATE_DIR = re.compile(r"""^[^#\n]*\b(state_dir\s*=\s*(?:"[^"\n]*"|'[^'\n]*'))""", re.MULTILINE)


def find_socket(config: Path | None) -> Path:
    """Outside the folder that `config` names, a daemon counts only if it runs that file."""
    named = _named_folder(config)
    folders = list(dict.fromkeys(filter(None, [named, *_guesses(config)])))
    setback = None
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
            setback = setback or error
            continue
        if _same_file(running, config):
            return socket
        setback = setback or Unreachable(
            f"no daemon is running {config}; the one at {socket} runs {running or 'no config'}"
        )
    raise setback or Unreachable(
        f"no daemon is running: there is no {CONTROL_SOCKET} in {', '.join(map(str, folders))}; "
        "start `tidings serve`, or give --config, --socket or --url"
    )


def _named_folder(config: Path | None) -> Path | None:
    server = read_state_settings(Source(config and config.absolute(), Diagnostics()))
    return server.state_dir if server and "state_dir" in server.model_fields_set else None


def _guesses(config: Path | None) -> Iterator[Path]:
    if config:
        yield from _folders_mentioned(config)
    if runtime_dir := os.environ.get("RUNTIME_DIRECTORY"):
        yield Path(runtime_dir.split(":")[0])
    yield default_state_dir()
    yield SYSTEMD_RUNTIME_DIR
    if config:
        # The usual value, for a file that is empty or gone.
        yield config.absolute().parent / "state"


def _folders_mentioned(config: Path) -> Iterator[Path]:
    """Line by line, for a file that is not valid as a whole."""
    with suppress(OSError, ValueError, RuntimeError):
        for setting in _STATE_DIR.findall(config.read_text("utf-8-sig", errors="replace")):
            yield Reading(config.parent).locate(tomllib.loads(setting)["state_dir"])


def _is_absent(socket: Path) -> bool:
    """One that we may not look at is tried, so that the error says so."""
    with suppress(PermissionError):
        return not socket.exists()
    return False


def _same_file(running: str | None, config: Path) -> bool:
    return running is not None and os.path.realpath(running) == os.path.realpath(config)
