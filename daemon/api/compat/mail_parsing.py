"""Tells a mail's headers from piped text that only looks like headers."""

import re
from email.message import Message
from typing import NamedTuple

from daemon.api.compat.mail_limits import parse_message

_MAIL_HEADER = re.compile(
    r"subject|from|to|cc|bcc|date|sender|reply-to|errors-to|return-path|in-reply-to|references"
    r"|message-id|mime-version|received|user-agent|organization|auto-submitted|precedence"
    r"|importance|priority|(x|content|list|resent)-.+"
)
_WRITTEN_BY_A_MAILER = ("message-id", "mime-version", "x-mailer", "x-cron-env")
_NEVER_TEXT = ("subject", "mime-version", "content-type", "content-transfer-encoding")


class ParsedMail(NamedTuple):
    message: Message
    leading_text: str = ""
    """Lines among the headers that are text, such as `Error: disk full` below a subject."""


def parse_mail(raw: bytes) -> ParsedMail:
    """Parse `raw` as a mail, or as the body of one if it does not start with a mail's headers."""
    message = parse_message(raw)
    headers = list(message.raw_items())
    has_body = message.is_multipart() or bool(message.get_payload(decode=True))
    if has_body and any(name in message for name in _WRITTEN_BY_A_MAILER):
        return ParsedMail(message)
    text_start = next(
        (index for index, (name, _) in enumerate(headers) if not _is_mail_header(name)),
        len(headers),
    )
    is_addressed = any(name in message for name in ("from", "to", "content-type"))
    if "subject" in message or (is_addressed and has_body and text_start == len(headers)):
        lines = (
            f"{n}: {value}" for n, value in headers[text_start:] if n.lower() not in _NEVER_TEXT
        )
        return ParsedMail(message, "\n".join(lines))
    return ParsedMail(parse_message(b"\n" + raw))


def _is_mail_header(name: str) -> bool:
    return bool(_MAIL_HEADER.fullmatch(name.lower()))
