"""`tidings login`."""

from typing import Annotated

from typer import Argument, Option

from daemon.cli.failure import UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import say


def login(
    run: GlobalOptions,
    name: Annotated[str | None, Argument(metavar="NAME", help="A recipient's id.")] = None,
    console: Annotated[bool, Option("--console", help="For the operator's console.")] = False,
) -> None:
    """Print a one-time link to someone's inbox, or to the console."""
    if bool(name) == console:
        raise UsageError("give either a recipient's id or --console")
    if name:
        session = run.daemon.post("/v1/recipients/{}/sessions", name)
    else:
        session = run.daemon.post("/v1/console/sessions")
    # Not the bearer token that comes with it: that one works more than once.
    run.show({"url": session["url"]}, lambda link: say(link["url"]))
