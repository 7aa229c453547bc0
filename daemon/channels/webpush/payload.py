"""Builds what the browser's service worker receives: a small JSON object, cut to fit."""

import json

from daemon.channels import Message, cut_middle

MOST_BYTES = 3993
"""The 4,096 bytes that every service takes, less what encryption adds."""
BRIDGED_BYTES = 2700
"""What gets through to Firefox on Android, whose messages travel inside one of Google's."""
_SHORT_TEXT_BYTES = 300
_SHOWN_LINK_CHARACTERS = 80

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def build_payload(message: Message, limit: int = MOST_BYTES) -> bytes:
    """Return the message as JSON of at most `limit` bytes, with title and body cut if need be."""
    body = message.body.plain
    update = message.update if message.update and message.update.replaces else None
    fields: dict[str, object] = {
        "title": message.title,
        "body": body,
        "url": message.link,
        "tag": update.first_id if update else message.id,
        "priority": message.priority,
        "lang": message.language,
        "timestamp": round(message.created_at.timestamp() * 1000),
        "event_id": str(max(event.id for event in message.events)),
    }
    if update:
        fields["renotify"] = update.wakes
    if len(message.title) + len(body) < limit and len(whole := _encode(fields)) <= limit:
        return whole
    fields |= {"title": cut_middle(message.title, _SHORT_TEXT_BYTES, _size), "body": ""}
    room, ending = limit - len(_encode(fields)), ""
    if message.link and room < _size(body[:_SHORT_TEXT_BYTES]):
        # A cut link would lead elsewhere, so it is only shown.
        fields["url"], ending = None, f"\n{cut_middle(message.link, _SHOWN_LINK_CHARACTERS)}"
        room = limit - len(_encode(fields)) - _size(ending)
    fields["body"] = cut_middle(body, room, _size) + ending
    return _encode(fields)


def _encode(value: object) -> bytes:
    return _to_json(value).encode(errors="replace")


def _size(text: str) -> int:
    """Return the bytes that `text` takes inside a JSON string, escapes included."""
    return len(_encode(text)) - len('""')
