"""Writes a manual page for each command into the folder that is its argument."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

from command_tree import Command, read_commands

_FILES = {
    "/etc/tidings/tidings.toml": "The service's config.",
    "/etc/tidings/secrets/": "One file for each secret.",
    "/var/lib/tidings/": "The database.",
    "/var/spool/tidings/": "Mail that waits for the daemon.",
    "/usr/share/doc/tidings/docs/": "The full manual.",
}


def write_pages(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for command in read_commands().walk():
        page = "".join(f"{line}\n" for line in _page(command))
        (folder / f"{'-'.join(command.words)}.1").write_text(page, encoding="ascii")


def _page(command: Command) -> Iterator[str]:
    title = "-".join(command.words)
    built_at = time.gmtime(float(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
    date = time.strftime("%Y-%m-%d", built_at)
    yield f'.TH {title.upper()} 1 {date} "Tidings {version("tidings")}" "Tidings Manual"'
    yield from (".nh", ".ad l")  # A path or an option that is hyphenated cannot be copied.
    yield from (".SH NAME", f"{title} \\- {_escape(command.summary.removesuffix('.'))}")
    yield from (".SH SYNOPSIS", f"\\fB{_escape(command.name)}\\fR {_escape(command.usage)}")
    yield ".SH DESCRIPTION"
    for paragraph in (command.own_help or command.description).rstrip().split("\n\n"):
        is_table = paragraph.startswith(" ")
        yield from (".nf", _escape(paragraph), ".fi") if is_table else (_escape(paragraph),)
        yield ".PP"
    parameters = command.parameters
    yield from _section("ARGUMENTS", ((p.label, p.help) for p in parameters if not p.flags))
    yield from _section("OPTIONS", ((p.label, p.help) for p in parameters if p.flags))
    yield from _section(
        "COMMANDS", ((f"{'-'.join(child.words)}(1)", child.summary) for child in command.children)
    )
    if parent := command.words[:-1]:
        yield from (".SH SEE ALSO", f".BR {_escape('-'.join(parent))} (1)")
    else:
        yield from _section("FILES", _FILES.items())


def _section(heading: str, entries: Iterable[tuple[str, str]]) -> list[str]:
    lines = [f".TP\n\\fB{_escape(term)}\\fR\n{_escape(text)}" for term, text in entries]
    return [f".SH {heading}", *lines] if lines else []


def _escape(text: str) -> str:
    """Return the text as roff. `\\&` keeps a line that starts with a dot from being a request."""
    special = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga"}
    escaped = "".join(special.get(c, c if c.isascii() else f"\\[u{ord(c):04X}]") for c in text)
    return "\n".join(f"\\&{line}" if line.startswith(".") else line for line in escaped.split("\n"))


if __name__ == "__main__":
    write_pages(Path(sys.argv[1]))
