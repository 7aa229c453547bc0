"""Makes a function a command: with the shared options, anywhere on the line, and error handling."""

import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from daemon.cli.failure import ExitStatus, Failure
from daemon.cli.global_options import GIVEN, GlobalOptions
from daemon.cli.output import print_error, print_json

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
SHARED_OPTIONS = tuple(_SHARED)


def command(function: Command, shared: Collection[str] = SHARED_OPTIONS) -> Command:
    """Return `function` for Typer, with the shared options in place of its first parameter."""

    def run(context: typer.Context, **values: Any) -> None:
        given = {name: value for name in shared if (value := values.pop(name)) is not None}
        context.meta.setdefault(GIVEN, {}).update(given)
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
