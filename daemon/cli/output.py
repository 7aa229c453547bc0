"""All that commands print passes through here, so that no event's text can steer the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Json = dict[str, Any]

# Controls, line separators, overrides of the writing direction, and lone surrogates.
_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    **dict.fromkeys(["sent", "working"], "green"),
    **dict.fromkeys(["queued", "sending", "held", "paused", "probing"], "yellow"),
    **dict.fromkeys(["dead", "dropped", "failing"], "red"),
    **dict.fromkeys(["skipped", "cancelled", "disabled"], "dim"),
}
_COLOURED_COLUMNS = ("STATUS", "STATE")
_PIPE_WIDTH = 10_000


def harmless(text: object) -> str:
    """On one line, with each control character spelt out, like `\\x1b`."""
    return _STEERING.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def plain(text: object, style: str = "") -> "Text":
    """Rich reads markup in a string, but not in a `Text`."""
    from rich.text import Text

    return Text(harmless(text), style)


def console() -> "Console":
    from rich.console import Console

    return Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)


def say(text: object = "", style: str = "") -> None:
    """Never wrapped, so that a link can be copied."""
    console().print(plain(text, style), soft_wrap=True)


def say_block(text: str) -> None:
    """Indented, so that none of its lines can pass for one of ours."""
    lines = text.replace("\r\n", "\n").expandtabs().split("\n")
    print("\n".join(f"    {harmless(line)}".rstrip() for line in lines))


def complain(text: object) -> None:
    print(f"tidings: {harmless(text)}", file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column is for words, and is the one that wraps."""
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings[:-1]:
        grid.add_column(heading, overflow="fold", no_wrap=heading in ("ID", "TIME"))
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
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def say_next_page(page: Json) -> None:
    if page["next_cursor"]:
        say(f"For older ones, add --before {page['next_cursor']}", "dim")
