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
    body, extras = _body_and_extras(message, limit)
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
    fields |= extras
    if len(message.title) + len(body) < limit and len(whole := _encode(fields)) <= limit:
        return whole
    fields |= {"title": cut_middle(message.title, _SHORT_TEXT_BYTES, _size), "body": ""}
    room, ending = limit - len(_encode(fields)), ""
    if message.link and room < _size(body[:_SHORT_TEXT_BYTES]):
        # A cut link would lead elsewhere, so it is only shown.
        fields["url"] = extras.get("page")
        ending = f"\n{cut_middle(message.link, _SHOWN_LINK_CHARACTERS)}"
        room = limit - len(_encode(fields)) - _size(ending)
    fields["body"] = cut_middle(body, room, _size) + ending
    return _encode(fields)


def _body_and_extras(message: Message, limit: int) -> tuple[str, dict[str, object]]:
    """Return the text with the names of its files, and the fields for its image and buttons."""
    image = next((each for each in message.attachments if each.file.image_type), None)
    files = ", ".join(each.name for each in message.attachments if each is not image)
    lines = [message.question_status, message.body.plain, files and f"📎 {files}"]
    extras: dict[str, object] = {"image": image.url} if image else {}
    actions = [
        {"action": str(number), "title": each.label, "url": each.url, "is_answer": bool(each.code)}
        for number, each in enumerate(message.buttons)
    ]
    fits = not actions or len(_encode(actions)) <= limit // 3
    if actions and fits:
        extras["actions"] = actions
    if message.page and (actions or message.attachments):
        extras["page"] = message.page.url
        if files or not fits or not message.link:
            # The page has the link too. The browser opens it as well if it shows too few buttons.
            extras["url"] = message.page.url
    return "\n".join(filter(None, lines)), extras


def _encode(value: object) -> bytes:
    return _to_json(value).encode(errors="replace")


def _size(text: str) -> int:
    """Return the bytes that `text` takes inside a JSON string, escapes included."""
    return len(_encode(text)) - len('""')
