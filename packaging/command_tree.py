"""Lists the `tidings` command and every command under it, as their help describes them."""

import inspect
import io
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any

from typer.core import TyperGroup, TyperOption
from typer.main import get_command

from daemon.cli.root import app


@dataclass(frozen=True)
class Parameter:
    label: str
    """As in the help, such as `-t, --title <str>`."""
    help: str
    flags: list[str]
    """Empty for an argument."""
    takes_value: bool
    choices: list[str]


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    usage: str
    description: str
    parameters: list[Parameter]
    children: list["Command"]
    own_help: str | None
    """What `--help` prints, if the command parses its options by itself."""

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def summary(self) -> str:
        return " ".join(self.description.split("\n\n")[0].split())

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


def read_commands() -> Command:
    """Return the command `tidings`."""
    return _read(get_command(app), ("tidings",), None)


# Typer keeps the classes of its commands and contexts private.
def _read(command: Any, words: tuple[str, ...], parent: Any) -> Command:
    context = command.context_class(
        command, info_name=words[-1], parent=parent, **command.context_settings
    )
    children = command.commands if isinstance(command, TyperGroup) else {}
    return Command(
        words=words,
        usage=" ".join(command.collect_usage_pieces(context)),
        description=inspect.cleandoc(command.help or ""),
        parameters=list(_parameters(command, context)),
        children=[
            _read(child, (*words, name), context)
            for name, child in children.items()
            if not child.hidden
        ],
        own_help=None if command.add_help_option else _printed_help(words),
    )


def _parameters(command: Any, context: Any) -> Iterator[Parameter]:
    for parameter in command.get_params(context):
        if record := parameter.get_help_record(context):
            is_option = isinstance(parameter, TyperOption)
            offered = parameter.shell_complete(context, "")
            yield Parameter(
                label=record[0],
                help=record[1],
                flags=[*parameter.opts, *parameter.secondary_opts] if is_option else [],
                takes_value=is_option and not parameter.is_flag,
                choices=[item.value for item in offered if item.value],
            )


def _printed_help(words: tuple[str, ...]) -> str:
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        app([*words[1:], "--help"], prog_name=words[0])
    return printed.getvalue()
