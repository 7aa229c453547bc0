"""`tidings check` and `tidings reload`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from daemon.cli.failure import ExitStatus, Failure, NoDaemon
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, say, say_warnings
from daemon.model.text import counted

if TYPE_CHECKING:
    from daemon.ops.outline import Outline
    from daemon.ops.review import Review

USUAL_NAME = Path("tidings.toml")

ConfigFile = Annotated[
    Path | None, Argument(metavar="FILE", help=f"Default: --config, else {USUAL_NAME}.")
]


def check(
    run: GlobalOptions,
    file: ConfigFile = None,
    no_secrets: Annotated[
        bool, Option("--no-secrets", help="Read no secret from its file or variable.")
    ] = False,
) -> None:
    """List every problem of a config and its types, and what it would remove. Nothing changes."""
    from daemon.config.problems import ConfigError, Diagnostics
    from daemon.loading import load_setup
    from daemon.ops.outline import Outline
    from daemon.ops.review import language_warnings

    path = file or run.config_path or USUAL_NAME
    diagnostics, notes, removes = Diagnostics(reads_secrets=not no_secrets), [], None
    with suppress(ConfigError):
        setup = load_setup(path, diagnostics)
        diagnostics.problems += (broken.problem for broken in setup.broken.values())
        outline = Outline.of(setup, diagnostics)
        try:
            review = _review(run, path, outline)
            diagnostics.warnings = review.amend(diagnostics.warnings)
            removes = [removal.model_dump() for removal in review.removes]
        except Failure as failure:
            diagnostics.warnings += language_warnings(outline.texts, outline.languages)
            if not isinstance(failure, NoDaemon):
                notes.append(f"It was not compared with what is running: {failure}")
    if diagnostics.unread_secrets:
        notes.append(f"{counted(diagnostics.unread_secrets, 'secret')} not read.")
    problems, warnings = (
        list(dict.fromkeys(f)) for f in (diagnostics.problems, diagnostics.warnings)
    )
    result = {"ok": not problems, "config": str(path), "problems": problems, "warnings": warnings}
    notes.append(f"{path} is not valid." if problems else f"{path} is valid.")
    _report(run, result | {"removes": removes}, _lines("Would remove", removes), notes)


def _review(run: GlobalOptions, path: Path, outline: "Outline") -> "Review":
    """Ask the daemon that the options name, else the one whose state the file would take over."""
    from daemon.cli.socket_discovery import socket_of_state
    from daemon.ops.review import Review

    if not (run.url or run.socket or os.environ.get("TIDINGS_URL")):
        run.socket = socket_of_state(run.config_path or path)
    return Review.model_validate(run.daemon.post("/v1/review", body=outline.model_dump()))


def reload(run: GlobalOptions) -> None:
    """Have the daemon read its config again, and wait for the result."""
    try:
        result = run.daemon.post("/v1/reload")
    except Failure as failure:
        if "problems" not in failure.details:
            raise
        result = {"ok": False, "warnings": [], "restart_required": [], **failure.details}
    if not result["ok"]:
        verdict = "The reload failed; the daemon goes on with its previous settings."
    elif waiting := result["restart_required"]:
        verdict = f"Reloaded. Restart the daemon for {' and '.join(waiting)} to take effect."
    else:
        verdict = "Reloaded."
    backlogs = [f"Backlog: {backlog['advice']}" for backlog in result.get("backlog", ())]
    _report(run, result, [*_lines("Removed", result.get("removed")), *backlogs], [verdict])


def _lines(verb: str, removals: list[Json] | None) -> list[str]:
    return [f"{verb} {removal['in_words']}" for removal in removals or ()]


def _report(run: GlobalOptions, result: Json, changes: list[str], closing: list[str]) -> None:
    def print_text(result: Json) -> None:
        for problem in result["problems"]:
            say(f"Problem: {problem}", "red")
        say_warnings(result["warnings"])
        for change in changes:
            say(change, "yellow")
        for line in closing:
            say(line)

    run.show(result, print_text)
    if not result["ok"]:
        raise typer.Exit(ExitStatus.FAILED)
