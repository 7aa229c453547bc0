"""Writes the config and its secrets: all of the files or none, and never over anyone's work."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from daemon.cli.failure import Failure
from daemon.cli.init.answers import Answers, ChannelAnswers, SecretAnswer
from daemon.cli.init.config_text import config_text

_CREDENTIALS = "$CREDENTIALS_DIRECTORY"


class Destination(NamedTuple):
    """Where the files go."""

    config: Path
    systemd: bool

    @property
    def secrets(self) -> Path:
        return self.config.parent / "secrets"

    @property
    def admin_token(self) -> Path:
        return self.secrets / "admin-token"

    def is_unedited(self) -> bool:
        """Return whether the config is exactly what the Debian package has written."""
        unedited = config_text(Answers(), _CREDENTIALS).encode()
        is_plain_file = self.config.is_file() and not self.config.is_symlink()
        return is_plain_file and self.config.read_bytes() == unedited

    def check_is_new(self) -> None:
        if os.path.lexists(self.config):
            raise Failure(f"{self.config} is already there; move it away, or name another file")

    def check_is_writable(self) -> None:
        for wanted in (self.config.parent, self.secrets):
            folder = next(filter(os.path.lexists, [wanted, *wanted.parents]))
            if not folder.is_dir():
                raise Failure(f"{folder} is not a folder; name another file")
            if not os.access(folder, os.W_OK | os.X_OK):
                raise Failure(f"no permission to write in {folder}; use sudo, or name another file")


def write_files(destination: Destination, answers: Answers) -> Path | None:
    """Write them, and return the drop-in for the unit, if that needs one to get the secrets."""
    channels = tuple(_with_free_file_name(each, destination.secrets) for each in answers.channels)
    given = [channel.secret for channel in channels if channel.secret]
    folder = _CREDENTIALS if destination.systemd else destination.secrets.name
    text, drop_in = config_text(answers._replace(channels=channels), folder), None
    with ExitStack() as undo:
        for missing in _missing_folders(destination.secrets):
            undo.callback(_remove_if_empty, missing)
        destination.secrets.mkdir(0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            _create(undo, destination.admin_token, f"{secrets.token_urlsafe(32)}\n", 0o600)
        for secret in given:
            _create(undo, destination.secrets / secret.file_name, f"{secret.value}\n", 0o600)
        if destination.systemd and given:
            drop_in = _free_path(destination.config.with_name("init-credentials.conf"))
            _create(undo, drop_in, _drop_in_text(destination.secrets, given), 0o644)
        # Last, so that a config is never there without its secrets.
        if destination.is_unedited():
            _create(undo, new := _free_path(destination.config.with_suffix(".new")), text, 0o644)
            new.replace(destination.config)
        else:
            _create(undo, destination.config, text, 0o644 if destination.systemd else 0o600)
        undo.pop_all()
    return drop_in


def _with_free_file_name(channel: ChannelAnswers, folder: Path) -> ChannelAnswers:
    if not (secret := channel.secret):
        return channel
    name = _free_path(folder / secret.file_name).name
    return channel._replace(secret=replace(secret, file_name=name))


def _free_path(wanted: Path) -> Path:
    """Return `wanted`, with a number added if it is taken."""
    path, numbers = wanted, count(2)
    while os.path.lexists(path):
        path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
    return path


def _drop_in_text(folder: Path, given: Sequence[SecretAnswer]) -> str:
    escaped = str(folder.absolute()).replace("%", "%%")  # systemd expands %h and its like.
    lines = (f"LoadCredential={each.file_name}:{escaped}/{each.file_name}\n" for each in given)
    return f"[Service]\n{''.join(lines)}"


def _missing_folders(folder: Path) -> Iterator[Path]:
    """Yield those that making `folder` would make, the outermost first."""
    return (each for each in [*reversed(folder.parents), folder] if not os.path.lexists(each))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _create(undo: ExitStack, path: Path, text: str, mode: int) -> None:
    path.touch(mode, exist_ok=False)
    undo.callback(path.unlink)
    path.chmod(mode)  # Whatever the umask.
    path.write_text(text, encoding="utf-8")
