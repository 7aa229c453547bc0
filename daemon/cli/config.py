"""`tidings check` and `tidings reload`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from daemon.cli.failure import ExitStatus, Failure
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, say

USUAL_NAME = Path("tidings.toml")

ConfigFile = Annotated[
    Path | None, Argument(metavar="FILE", help=f"Default: --config, else {USUAL_NAME}.")
]


def check(run: GlobalOptions, file: ConfigFile = None) -> None:
    """List every problem of a config and its types. Nothing is started."""
    from daemon.config.problems import ConfigError, Diagnostics
    from daemon.loading import load_setup

    path, diagnostics = file or run.config_path or USUAL_NAME, Diagnostics()
    with suppress(ConfigError):
        diagnostics.problems += load_setup(path, diagnostics).broken.values()
    problems, warnings = (
        list(dict.fromkeys(f)) for f in (diagnostics.problems, diagnostics.warnings)
    )
    result = {"ok": not problems, "config": str(path), "problems": problems, "warnings": warnings}
    _report(run, result, f"{path} is not valid." if problems else f"{path} is valid.")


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
    _report(run, result, verdict)


def _report(run: GlobalOptions, result: Json, verdict: str) -> None:
    def print_text(result: Json) -> None:
        for problem in result["problems"]:
            say(f"Problem: {problem}", "red")
        for warning in result["warnings"]:
            say(f"Warning: {warning}", "yellow")
        say(verdict)

    run.show(result, print_text)
    if not result["ok"]:
        raise typer.Exit(ExitStatus.FAILED)
