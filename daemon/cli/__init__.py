"""The `tidings` command.

`tidings serve` imports every command's module, so each imports what is heavy only when it runs.
"""

import io
import sys
from typing import Annotated

import typer

from daemon.cli import (
    alerts,
    ask,
    audit,
    backup,
    bounces,
    channels,
    config,
    dead,
    demo,
    events,
    groups,
    init,
    keys,
    login,
    migrate,
    mutes,
    people,
    restore,
    send,
    sendmail,
    serve,
    status,
    types,
    why,
)
from daemon.cli.global_options import GlobalOptions, command
from daemon.cli.run import run_job

_OFFLINE = ("config", "as_json")
_QUIET = ("url", "token", "socket", "config", "tenant")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tidings {version('tidings')}")
        raise typer.Exit


def tidings(
    run: GlobalOptions,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show version."),
    ] = False,
) -> None:
    """A notification daemon: hand it an event once, and it gets there."""


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.callback()(command(tidings))
app.command()(serve.serve)
app.command()(command(demo.demo, shared=()))
app.command()(command(init.init, _OFFLINE))
app.command()(command(config.check, _OFFLINE))
app.command()(command(send.send))
app.command()(command(ask.ask))
app.command()(command(send.explain))
app.command("run", context_settings={"allow_interspersed_args": False})(command(run_job, _QUIET))
app.command()(command(mutes.mute))
app.command()(command(alerts.heartbeats))
app.command()(command(status.status))
app.command()(command(why.why))
app.command()(command(audit.audit))
app.command()(command(config.reload))
app.command()(command(backup.backup))
app.command()(command(restore.restore, _OFFLINE))
app.command()(command(migrate.migrate, _OFFLINE))
app.command()(command(login.login))
app.command(
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)(sendmail.sendmail)
app.command()(command(bounces.bounce))
app.add_typer(keys.app, name="keys")
app.add_typer(people.app, name="people")
app.add_typer(groups.app, name="groups")
app.add_typer(bounces.app, name="bounces")
app.add_typer(alerts.app, name="alerts")
app.add_typer(mutes.app, name="mutes")
app.add_typer(events.app, name="events")
app.add_typer(dead.app, name="dead")
app.add_typer(channels.app, name="channels")
app.add_typer(types.app, name="types")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An event's text need not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="tidings")
