"""`tidings init`."""

import secrets
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from daemon.cli.config import USUAL_NAME, ConfigFile
from daemon.cli.failure import Failure
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, say

_STARTER = Path(__file__).with_name("starter.toml")


def init(
    run: GlobalOptions,
    file: ConfigFile = None,
    systemd: Annotated[
        bool,
        Option("--systemd", help="For the unit: readable by all, with secrets as credentials."),
    ] = False,
) -> None:
    """Write a config to start from. No file is ever overwritten."""
    path = file or run.config_path or USUAL_NAME
    if path.is_dir():
        path /= USUAL_NAME
    if path.exists() or path.is_symlink():
        raise Failure(f"{path} is already there; move it away, or name another file")
    token = path.parent / "secrets" / "admin-token"
    token.parent.mkdir(0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        _create(token, f"{secrets.token_urlsafe(32)}\n", 0o600)
    folder = "$CREDENTIALS_DIRECTORY" if systemd else token.parent.name
    text = _STARTER.read_text(encoding="utf-8").replace("SECRETS", folder)
    _create(path, text, 0o644 if systemd else 0o600)

    def print_text(made: Json) -> None:
        start = f"tidings serve --config {shlex.quote(str(path))}"
        say(f"Wrote {path}. The admin token is in {token}.")
        say("Next:")
        say(f"  {'systemctl enable --now tidings' if systemd else start}")
        say("  tidings send --wait Hello")
        say("  tidings login admin")

    run.show({"config": str(path), "token_file": str(token)}, print_text)


def _create(path: Path, text: str, mode: int) -> None:
    path.touch(mode, exist_ok=False)
    path.chmod(mode)  # Whatever the umask.
    path.write_text(text, encoding="utf-8")
