"""`tidings init`: writes a first config, from answers if there is a terminal to ask on."""

import shlex
import sys
from typing import Annotated

from typer import Option

from daemon.cli.config import USUAL_NAME, ConfigFile
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, say


def init(
    run: GlobalOptions,
    file: ConfigFile = None,
    systemd: Annotated[
        bool,
        Option("--systemd", help="For the unit: readable by all, with secrets as credentials."),
    ] = False,
    telegram_api: Annotated[
        str | None, Option(metavar="URL", help="A Bot API server to use in place of Telegram's.")
    ] = None,
) -> None:
    """Write a config to start from. On a terminal it asks, and tries each answer.

    It overwrites no file but, on a terminal, an unedited config of `init --systemd`.
    """
    from daemon.cli.init.answers import Answers
    from daemon.cli.init.writing import Destination, write_files

    path = file or run.config_path or USUAL_NAME
    destination = Destination(path / USUAL_NAME if path.is_dir() else path, systemd)
    can_ask = not run.as_json and all(each and each.isatty() for each in (sys.stdin, sys.stdout))
    if can_ask and destination.is_unedited():
        destination = destination._replace(systemd=True)
    else:
        destination.check_is_new()
    if can_ask:
        from daemon.cli.init.dialogue import run_dialogue

        run_dialogue(destination, telegram_api)
        return
    write_files(destination, Answers())
    path, token = destination.config, destination.admin_token

    def print_text(made: Json) -> None:
        start = f"tidings serve --config {shlex.quote(str(path))}"
        say(f"Wrote {path}. The admin token is in {token}.")
        say("Next:")
        say(f"  {'systemctl enable --now tidings' if systemd else start}")
        say("  tidings send --wait Hello")
        say("  tidings login admin")

    run.show({"config": str(path), "token_file": str(token)}, print_text)
