"""The options that commands share, anywhere on the line, and their error handling."""

import inspect
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer import Option

from daemon.cli.failure import ExitStatus, Failure, UsageError
from daemon.cli.output import print_error, print_json

if TYPE_CHECKING:
    from daemon.cli.client import Client

T = TypeVar("T")
Command = Callable[..., None]

# Typer is not told of the variables: after the command, one would beat an option before it.
_SHARED: dict[str, Any] = {
    "url": Annotated[
        str | None, Option("--url", metavar="URL", help="A remote daemon. [env: TIDINGS_URL]")
    ],
    "token": Annotated[
        str | None, Option("--token", metavar="TOKEN", help="Its key. [env: TIDINGS_TOKEN]")
    ],
    "socket": Annotated[
        Path | None, Option("--socket", metavar="PATH", help="The control socket.")
    ],
    "config": Annotated[
        Path | None, Option("--config", "-c", help="The config file. [env: TIDINGS_CONFIG]")
    ],
    "tenant": Annotated[str | None, Option("--tenant", metavar="ID", help="The tenant to act in.")],
    "as_json": Annotated[bool | None, Option("--json", help="Print JSON.")],
}
_GIVEN = "tidings.options"


@dataclass
class GlobalOptions:
    """The shared options as the command line gave them, and the client that they select."""

    url: str | None = None
    token: str | None = None
    socket: Path | None = None
    config: Path | None = None
    tenant: str | None = None
    as_json: bool = False
    has_command: bool = False
    """Whether a further command follows on the line."""
    resources: ExitStack = field(default_factory=ExitStack)

    @classmethod
    def of(cls, context: typer.Context) -> "GlobalOptions":
        return cls(**context.meta.get(_GIVEN, {}), has_command=bool(context.invoked_subcommand))

    @property
    def config_path(self) -> Path | None:
        named = os.environ.get("TIDINGS_CONFIG")
        return self.config or (Path(named) if named else None)

    @property
    def remote_url(self) -> str | None:
        """`None` if the control socket is to be used."""
        return self.url or (None if self.socket or self.config else os.environ.get("TIDINGS_URL"))

    @cached_property
    def daemon(self) -> "Client":
        from daemon.cli import client, socket_discovery

        if url := self.remote_url:
            token = self.token or os.environ.get("TIDINGS_TOKEN")
            return self.resources.enter_context(client.by_url(url, token, self.tenant))
        if self.token:
            raise UsageError("--token needs --url; the control socket takes no token")
        socket = self.socket or socket_discovery.find_socket(self.config_path)
        return self.resources.enter_context(client.by_socket(socket, self.tenant))

    def show(self, document: T, print_text: Callable[[T], None]) -> None:
        (print_json if self.as_json else print_text)(document)


def command(function: Command, shared: Collection[str] = tuple(_SHARED)) -> Command:
    """Return `function` for Typer, with the shared options in place of its first parameter."""

    def run(context: typer.Context, **values: Any) -> None:
        given = {name: value for name in shared if (value := values.pop(name)) is not None}
        context.meta.setdefault(_GIVEN, {}).update(given)
        options = GlobalOptions.of(context)
        with _reporting_errors(options), options.resources:
            function(options, **values)

    parameters = [
        inspect.signature(run).parameters["context"],
        *list(inspect.signature(function).parameters.values())[1:],
        *(
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=a)
            for n, a in _SHARED.items()
            if n in shared
        ),
    ]
    run.__name__, run.__doc__ = function.__name__, function.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def group(description: str, default: Command | None = None, /, **commands: Command) -> typer.Typer:
    """Return a group of commands, such as `tidings events`, that takes the shared options too.

    `default` runs if no command is named.
    """

    def before(options: GlobalOptions) -> None:
        if default and not options.has_command:
            default(options)

    app = typer.Typer(no_args_is_help=not default, rich_markup_mode=None)
    app.callback(help=description, invoke_without_command=bool(default))(command(before))
    for name, function in commands.items():
        app.command(name)(command(function))
    return app


@contextmanager
def _reporting_errors(options: GlobalOptions) -> Iterator[None]:
    try:
        yield
    except (typer.Exit, BrokenPipeError):
        raise
    except KeyboardInterrupt:
        raise typer.Exit(ExitStatus.INTERRUPTED) from None
    except Exception as error:
        failure = _as_failure(error)
        if options.as_json:
            print_json({"ok": False, "error": str(failure), **failure.details})
        print_error(failure)
        raise typer.Exit(failure.status) from None


def _as_failure(error: Exception) -> Failure:
    match error:
        case Failure():
            return error
        case OSError(filename=name, strerror=str(cause)):
            return Failure(f"{name}: {cause}" if name else cause)
    return Failure(f"unexpected {type(error).__name__}: {error}")
