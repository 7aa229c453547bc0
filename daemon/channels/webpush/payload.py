"""What the browser's service worker receives: a small JSON object, cut to fit."""

import json
from bisect import bisect_right

from daemon.channels import Message

MOST_BYTES = 3993
"""The 4,096 bytes that every service takes, less what encryption adds."""
BRIDGED_BYTES = 2700
"""What gets through to Firefox on Android, whose messages travel inside one of Google's."""
_SHORT_TITLE_BYTES = 300

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class PayloadTooBig(ValueError):
    pass


def build_payload(message: Message, limit: int = MOST_BYTES) -> bytes:
    """The whole message if it fits, else with title and body cut. A cut link would be useless."""
    # One character past the limit is enough to know that a text is too long.
    title, body = message.title[: limit + 1], message.body.plain[: limit + 1]
    fields = {
        "title": title,
        "body": body,
        "url": message.link,
        "tag": message.id,
        "priority": message.priority,
        "lang": message.language,
        "timestamp": round(message.created_at.timestamp() * 1000),
        "event_id": str(message.events[-1].id),
    }
    if len(whole := _encode(fields)) <= limit:
        return whole
    fields |= {"title": _cut(title, _SHORT_TITLE_BYTES), "body": ""}
    fields["body"] = _cut(body, limit - len(_encode(fields)))
    if len(short := _encode(fields)) > limit:
        raise PayloadTooBig(
            f"the link is too long for a push message: {len(short)} bytes with the text cut,"
            f" and {limit} fit"
        )
    return short


def _encode(value: object) -> bytes:
    return _to_json(value).encode(errors="replace")


def _cut(text: str, room: int) -> str:
    """As much of `text` as takes `room` bytes inside a JSON string, escapes included."""

    def size(piece: str) -> int:
        return len(_encode(piece)) - len('""')

    if size(text) <= room:
        return text
    fitting = bisect_right(range(len(text)), room, key=lambda length: size(text[:length] + "…"))
    return text[: fitting - 1] + "…" if fitting else ""
