"""Asks one question on the terminal, again and again until the answer is valid or skipped."""

import getpass
import select
import sys
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from daemon.cli.output import escape_controls, say
from daemon.config.problems import plain_message

SKIP = "-"

Check = Callable[[str], object]
"""Raises `ValueError`, saying what is wrong with an answer."""


class Skipped(Exception):
    """A question was skipped without whose answer the channel cannot be set up."""


def ask(question: str, default: str = "", check: Check = str, *, is_secret: bool = False) -> str:
    """Return the answer, or an empty string if it was skipped. A secret is not shown."""
    shown = "Enter keeps the last one" if is_secret else escape_controls(default)
    prompt = question + (" (not shown)" if is_secret else "") + (f" [{shown}]" if default else "")
    while True:
        answer = _read(f"{prompt}: ", is_secret) or default
        if answer in ("", SKIP):
            return ""
        if is_valid(answer, check):
            return answer


def require(
    question: str, default: str = "", check: Check = str, *, is_secret: bool = False
) -> str:
    """Return the answer, or raise `Skipped`."""
    if answer := ask(question, default, check, is_secret=is_secret):
        return answer
    raise Skipped


def confirm(question: str) -> bool:
    """Return whether the answer is yes. Raises `Skipped`."""
    return require(question, "yes", _check_yes_or_no).lower().startswith("y")


def line_within(seconds: float) -> str | None:
    """Return the line that is entered within so long, if any."""
    return _read("", False) if select.select([sys.stdin], [], [], seconds)[0] else None


def is_valid(answer: str, check: Check) -> bool:
    """Return whether `answer` passes the check, and say why if it does not."""
    try:
        # Arrow keys and bytes in another encoding end up in the line.
        if not answer.isprintable():
            raise ValueError("it holds a character that cannot be printed; type it again")
        check(answer)
    except ValueError as error:
        cause = plain_message(error.errors()[0]) if isinstance(error, ValidationError) else error
        say(f"  Not valid: {cause}", "red")
        return False
    return True


def check_of(model: type[BaseModel], setting: str) -> Check:
    """Return the check that the config applies to a setting."""
    field = model.model_fields[setting]
    parts = (field.annotation, *field.metadata)
    annotation: Any = Annotated[parts] if field.metadata else field.annotation
    return TypeAdapter(annotation).validate_python


def _check_yes_or_no(answer: str) -> None:
    if answer.lower() not in ("y", "yes", "n", "no"):
        raise ValueError("answer yes or no")


def _read(prompt: str, is_secret: bool) -> str:
    try:
        return (getpass.getpass if is_secret else input)(prompt).strip()
    except EOFError:
        raise KeyboardInterrupt from None
    except UnicodeDecodeError:  # Its text would quote a part of the line.
        return "\0"
