"""The commands of `tidings`. A command's module is imported when the command is looked up."""

from collections import UserDict
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

from daemon.cli.commands import SHARED_OPTIONS, command
from daemon.cli.global_options import GlobalOptions
from daemon.cli.plain_values import convert_plain_values

_Register = Callable[[typer.Typer, str], object]
"""Imports a command, and adds it to a Typer under a name."""

_OFFLINE = ("config", "as_json")
_QUIET = ("url", "token", "socket", "config", "tenant")


def _imported(path: str) -> Any:
    module, _, name = path.partition(".")
    return getattr(import_module(f"daemon.cli.{module}"), name)


def _command(path: str, shared: Collection[str] = SHARED_OPTIONS, **settings: Any) -> _Register:
    return lambda app, name: app.command(name, **settings)(command(_imported(path), shared))


def _group(module: str) -> _Register:
    return lambda app, name: app.add_typer(_imported(f"{module}.app"), name=name)


def _serve(app: typer.Typer, name: str) -> None:
    from daemon.cli.serve import serve

    app.command(name)(serve)


def _sendmail(app: typer.Typer, name: str) -> None:
    from daemon.cli.sendmail import run_sendmail

    unparsed = {"allow_extra_args": True, "ignore_unknown_options": True}

    @app.command(name, add_help_option=False, context_settings=unparsed)
    def sendmail(context: typer.Context) -> None:
        """Take a mail on standard input, as sendmail does, and send it as an event."""
        raise typer.Exit(run_sendmail(GlobalOptions.of(context), context.args))


_COMMANDS: dict[str, _Register] = {
    "serve": _serve,
    "demo": _command("demo.demo", shared=()),
    "init": _command("init.init", _OFFLINE),
    "check": _command("config.check", _OFFLINE),
    "send": _command("send.send"),
    "ask": _command("ask.ask"),
    "explain": _command("send.explain"),
    "run": _command("run.run_job", _QUIET, context_settings={"allow_interspersed_args": False}),
    "mute": _command("mutes.mute"),
    "heartbeats": _command("alerts.heartbeats"),
    "status": _command("status.status"),
    "why": _command("why.why"),
    "audit": _command("audit.audit"),
    "reload": _command("config.reload"),
    "backup": _command("backup.backup"),
    "restore": _command("restore.restore", _OFFLINE),
    "migrate": _command("migrate.migrate", _OFFLINE),
    "login": _command("login.login"),
    "sendmail": _sendmail,
    "bounce": _command("bounces.bounce"),
    "keys": _group("keys"),
    "people": _group("people"),
    "groups": _group("groups"),
    "bounces": _group("bounces"),
    "alerts": _group("alerts"),
    "mutes": _group("mutes"),
    "events": _group("events"),
    "dead": _group("dead"),
    "channels": _group("channels"),
    "types": _group("types"),
}


class _LazyCommands(UserDict[str, Any]):
    """Has every command's name, and builds a command when it is first read."""

    def __getitem__(self, name: str) -> Any:
        if self.data[name] is None:
            holder = typer.Typer(pretty_exceptions_enable=False, rich_markup_mode=None)
            _COMMANDS[name](holder, name)
            self.data[name] = get_group(holder).commands[name]
            convert_plain_values(self.data[name])
        return self.data[name]


class _RootGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _LazyCommands(dict.fromkeys(_COMMANDS))
        convert_plain_values(self)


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
    cls=_RootGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.callback()(command(tidings))
