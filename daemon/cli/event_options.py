"""The options that describe an event, and their conversion to the API's fields."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from daemon.cli.failure import UsageError
from daemon.cli.long_input import fit_body, fit_title, read_text
from daemon.cli.output import Json
from daemon.cli.times import parse_send_at
from daemon.config.durations import parse_duration
from daemon.model.event import Priority

Words = Annotated[
    list[str] | None, Argument(metavar="BODY", help="The body; - for standard input.")
]
Title = Annotated[str | None, Option("--title", "-t", help="The title.")]
Type = Annotated[
    str | None, Option("--type", metavar="TYPE", help="Its type, such as backup.failed.")
]
To = Annotated[
    list[str] | None, Option("--to", metavar="NAME", help="A recipient or group:NAME. Repeatable.")
]
Channels = Annotated[
    list[str] | None, Option("--channel", metavar="ID", help="A channel's id. Repeatable.")
]
PriorityOption = Annotated[
    Priority | None, Option("--priority", "-p", case_sensitive=False, help="Default: normal.")
]
Link = Annotated[str | None, Option("--link", metavar="URL", help="What a click opens.")]
Tags = Annotated[list[str] | None, Option("--tag", metavar="TAG", help="Repeatable.")]
Markdown = Annotated[bool, Option("--markdown", help="The body is Markdown.")]
Payload = Annotated[
    str | None, Option("--payload", metavar="JSON", help="A JSON object, or @FILE.")
]
Subject = Annotated[str | None, Option("--subject", metavar="TYPE/ID", help="What it is about.")]
Actor = Annotated[str | None, Option("--actor", metavar="NAME", help="The recipient who did it.")]
At = Annotated[
    str | None,
    Option("--at", metavar="WHEN", help="When to send: 2030-01-31T09:00, or a delay such as 2h."),
]
ExpireAfter = Annotated[
    str | None,
    Option("--expire-after", metavar="DURATION", help="Give up if it is not sent within this."),
]


def event_of(
    title: str | None,
    type: str | None,
    to: list[str] | None,
    channels: list[str] | None,
    priority: Priority | None,
    link: str | None,
    tags: list[str] | None,
    markdown: bool,
    payload: str | None,
    subject: str | None,
    actor: str | None,
    at: str | None,
    expire_after: str | None,
    *,
    may_be_a_repeat: bool = False,
) -> Json:
    """Return the event without its body, so that a wrong option is refused before input is read."""
    return {
        "title": title and fit_title(title),
        "type": type,
        "to": to or None,
        "channels": channels or None,
        "priority": priority,
        "url": link,
        "tags": tags or None,
        "format": "markdown" if markdown else None,
        "payload": parse_payload(payload),
        "subject": None if subject is None else _parse_subject(subject),
        "actor": actor,
        "send_at": None
        if at is None
        else parse_send_at(at, may_be_a_repeat=may_be_a_repeat).isoformat(),
        "expire_after": None
        if expire_after is None
        else check_duration("--expire-after", expire_after),
    }


def body_of(words: list[str] | None, *, may_be_piped: bool) -> str | None:
    """Return the body, from the arguments or standard input, cut to fit."""
    if words and words != ["-"]:
        return fit_body(" ".join(words))
    # Python has no `sys.stdin` if the caller closed it.
    if sys.stdin and (words or (may_be_piped and not sys.stdin.isatty())):
        return fit_body(read_text(sys.stdin.buffer).rstrip("\r\n")) or None
    return None


def parse_payload(given: str | None) -> Json | None:
    if given is None:
        return None
    try:
        payload = json.loads(Path(given[1:]).read_bytes() if given.startswith("@") else given)
    except OSError as error:
        raise UsageError(f"--payload: cannot read {given[1:]}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--payload is not valid JSON: {error}") from None
    if not isinstance(payload, dict):
        raise UsageError('--payload must be a JSON object, such as {"title": "Rota"}')
    return payload


def parse_seconds(option: str, given: str) -> float:
    return parse_duration(check_duration(option, given))


def check_duration(option: str, given: str) -> str:
    """Return `given` as the daemon writes a duration. A bare number counts seconds."""
    for text in (given, f"{given}s"):
        with suppress(ValueError):
            parse_duration(text)
            return text
    raise UsageError(f"{option} must be a duration, such as 30s or 5m")


def _parse_subject(given: str) -> Json:
    kind, _, name = given.partition("/")
    if not (kind and name):
        raise UsageError("--subject must be TYPE/ID, such as order/1042")
    return {"type": kind, "id": name}
