"""Turns a path as the config writes it into the real one."""

import os
import re
from pathlib import Path


class MissingFile(ValueError):
    pass


def locate(base: Path, name: str | Path) -> Path:
    """Return the absolute path of `name`. A relative one starts at `base`."""
    return (base / expand(name)).absolute()


def expand(name: str | Path) -> str:
    """Return `name` with its variables and `~` replaced. Raises `MissingFile`."""
    # `expandvars` leaves these as they are, and a state folder named "$DATA" would be made.
    for variable in re.findall(r"\$\{?([A-Za-z_]\w*)", str(name), re.ASCII):
        if variable not in os.environ:
            raise MissingFile(f"the environment variable {variable} is not set")
    return str(Path(os.path.expandvars(name)).expanduser())


def default_state_dir() -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "tidings"
