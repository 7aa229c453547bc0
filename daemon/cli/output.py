"""Prints the commands' output, escaped so that an event's text cannot control the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from daemon.model.text import cut_middle

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Json = dict[str, Any]

# Controls, line separators, overrides of the writing direction, and lone surrogates.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    **dict.fromkeys(["sent", "working", "up"], "green"),
    **dict.fromkeys(
        ["queued", "sending", "held", "paused", "waiting", "probing", "draining", "flapping"],
        "yellow",
    ),
    **dict.fromkeys(
        ["dead", "dropped", "failing", "cannot start", "firing", "late", "failed"], "red"
    ),
    **dict.fromkeys(["skipped", "cancelled", "disabled", "removed", "inactive", "muted"], "dim"),
}
_COLOURED_COLUMNS = ("STATUS", "STATE")
_PIPE_WIDTH = 10_000


def escape_controls(text: object) -> str:
    """Return `text` on one line, with each control character spelt out, like `\\x1b`."""
    return _CONTROL_CHARACTERS.sub(
        lambda found: found[0].encode("unicode_escape").decode(), str(text)
    )


def plain(text: object, style: str = "") -> "Text":
    """Return `text` as a `Text`, in which Rich reads no markup."""
    from rich.text import Text

    return Text(escape_controls(text), style)


def console() -> "Console":
    from rich.console import Console

    return Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)


def say(text: object = "", style: str = "") -> None:
    """Print one line, never wrapped, so that a link can be copied."""
    if style:
        console().print(plain(text, style), soft_wrap=True)
    else:
        print(escape_controls(text), flush=True)  # Rich is slow to import.


def say_block(text: str) -> None:
    """Print `text` indented, so that none of its lines can pass for one of ours."""
    lines = text.replace("\r\n", "\n").expandtabs().split("\n")
    print("\n".join(f"    {escape_controls(line)}".rstrip() for line in lines))


def say_fields(fields: Iterable[tuple[str, object]]) -> None:
    """Print a line for each name that has a value, with the values aligned."""
    given = [(name, value) for name, value in fields if value]
    width = max(len(name) for name, _ in given)
    for name, value in given:
        say(f"{name:{width}} {value}")


def say_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", "yellow")


def print_error(text: object) -> None:
    print(f"tidings: {escape_controls(text)}", file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table whose last column wraps."""
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings[:-1]:
        grid.add_column(heading, overflow="fold", no_wrap=heading in ("ID", "KEY", "TIME"))
    grid.add_column(headings[-1], overflow="fold")
    for row in rows:
        cells = zip(headings, ("-" if cell is None else str(cell) for cell in row), strict=True)
        grid.add_row(*(plain(c, colour_of(c) if h in _COLOURED_COLUMNS else "") for h, c in cells))
    console().print(grid)


def colour_of(state: str) -> str:
    return _COLOURS.get(state, "")


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%F %T}"


def shortened(text: str, length: int = 60) -> str:
    return cut_middle(" ".join(text.split()), length)


def say_next_page(page: Json) -> None:
    if page["next_cursor"]:
        say(f"For older ones, add --before {page['next_cursor']}", "dim")
