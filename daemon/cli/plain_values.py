"""Spares Typer the values that need next to no conversion.

Typer imports pydantic to convert any value, even an absent one, which doubles the time of
`tidings send`. It still parses the line, converts all other values and words every error.
"""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, get_args


class _NeedsTyper(Exception):
    pass


# Typer keeps the classes of its commands and parameters private.
def convert_plain_values(command: Any) -> None:
    """Make the parameters of `command`, but not of its subcommands, convert plain values."""
    declared = inspect.signature(command.callback).parameters
    for parameter in command.params:
        if parameter.callback is None:
            kind = _innermost(declared[parameter.name].annotation)
            parameter.process_value = _converter(parameter, kind)
    command.get_help_option = _off_by_default(command.get_help_option)


def _off_by_default(get_option: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Give `--help` the default `False`, which Typer does not convert, in place of `None`."""

    def get(context: Any) -> Any:
        if option := get_option(context):
            option.default = False
        return option

    return get


def _converter(parameter: Any, kind: type) -> Callable[[Any, Any], Any]:
    by_typer = parameter.process_value
    takes_many = parameter.multiple or parameter.nargs == -1

    def convert(context: Any, value: Any) -> Any:
        with suppress(_NeedsTyper):
            if value not in (None, (), []):
                return [_plain(kind, each) for each in value] if takes_many else _plain(kind, value)
            if not parameter.required:
                return () if takes_many else None
        return by_typer(context, value)

    return convert


def _plain(kind: type, value: Any) -> object:
    if kind in (str, bool) and isinstance(value, kind):
        return value
    if kind is Path and (os.access(value, os.R_OK) or not os.access(value, os.F_OK)):
        return Path(value)
    if issubclass(kind, StrEnum) and value in list(kind):
        return kind(value)
    raise _NeedsTyper


def _innermost(annotation: Any) -> type:
    """Return `Path` for `Annotated[list[Path] | None, …]`."""
    while arguments := get_args(annotation):
        annotation = arguments[0]
    return annotation if isinstance(annotation, type) else object
