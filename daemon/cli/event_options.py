"""From the options that describe an event to the event."""

import json
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Argument, Option

from daemon.cli.failure import Misuse
from daemon.cli.output import Json, complain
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
Urgency = Annotated[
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

LONGEST_INPUT = 256_000
# In JSON a control character takes six bytes, and a request may have a mebibyte.
_LONGEST_AS_JSON = 900_000
_END_KEPT = 64_000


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
) -> Json:
    """All but the body, so that a wrong option is refused before any input is waited for."""
    return {
        "title": title,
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
        "send_at": None if at is None else _parse_moment(at).isoformat(),
    }


def body_of(words: list[str] | None, *, may_be_piped: bool) -> str | None:
    if words and words != ["-"]:
        return " ".join(words)
    # Python has no `sys.stdin` if the caller closed it.
    if sys.stdin and (words or (may_be_piped and not sys.stdin.isatty())):
        return read_body(sys.stdin.buffer).rstrip("\r\n") or None
    return None


def read_body(stream: BinaryIO) -> str:
    """Too much input loses its middle: refusing it would lose the alert as well."""
    start = stream.read(LONGEST_INPUT)
    end, size = start[-_END_KEPT:], len(start)
    while chunk := stream.read(LONGEST_INPUT):
        end, size = (end + chunk)[-_END_KEPT:], size + len(chunk)
    text = start.decode(errors="replace")
    if size == len(start) and len(json.dumps(text, ensure_ascii=False).encode()) < _LONGEST_AS_JSON:
        return text
    left_out = f"{size - 2 * _END_KEPT:,} bytes"
    complain(f"the input is too long; {left_out} from its middle are left out")
    kept = start[:_END_KEPT] + f"\n[… {left_out} left out …]\n".encode() + end
    return kept.decode(errors="replace")


def parse_payload(given: str | None) -> Json | None:
    if given is None:
        return None
    try:
        payload = json.loads(Path(given[1:]).read_bytes() if given.startswith("@") else given)
    except OSError as error:
        raise Misuse(f"--payload: cannot read {given[1:]}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Misuse(f"--payload is not valid JSON: {error}") from None
    if not isinstance(payload, dict):
        raise Misuse('--payload must be a JSON object, such as {"title": "Rota"}')
    return payload


def parse_seconds(option: str, given: str) -> float:
    from daemon.config.values import parse_duration

    for text in (given, f"{given}s"):
        with suppress(ValueError):
            return parse_duration(text)
    raise Misuse(f"{option} must be a duration, such as 30s or 5m")


def _parse_subject(given: str) -> Json:
    kind, _, name = given.partition("/")
    if not (kind and name):
        raise Misuse("--subject must be TYPE/ID, such as order/1042")
    return {"type": kind, "id": name}


def _parse_moment(given: str) -> datetime:
    """A time without an offset is this machine's."""
    from daemon.config.values import parse_duration

    with suppress(ValueError, OverflowError):
        return datetime.now(UTC) + timedelta(seconds=parse_duration(given.removeprefix("+")))
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(given).astimezone()
    raise Misuse("--at must be a time such as 2030-01-31T09:00, or a delay such as 2h")
