"""Translates a message to the fields that ntfy publishes, within the server's limits."""

import json
from base64 import b64encode
from typing import Any

from daemon.channels import Attachment, Button, Message, Priority, cut_middle
from daemon.channels.ntfy.markdown import markdown_of

Fields = dict[str, Any]

# From 4,096 bytes of text on, the server answers 500. It refuses JSON of over 8,192.
_TEXT_BYTES = 4000
_DOCUMENT_BYTES = 8000
_TITLE_BYTES = 250
_TAGS_BYTES = 400
_URL_BYTES = 1000
_MOST_ACTIONS = 3
_LEVELS = {Priority.LOW: 2, Priority.NORMAL: 3, Priority.HIGH: 4, Priority.CRITICAL: 5}
_SILENT = 2

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def fields_of(message: Message, *, markdown: bool) -> Fields:
    """Return all but the topic and the file."""
    update = message.update if message.update and message.update.replaces else None
    actions, lines = _actions_of(message)
    page = message.page.url if message.page else None
    click = message.link if _fits(message.link) else page
    if message.link and click != message.link:
        lines.append(Button(message.link_label, message.link))
    has_title = not message.title_is_derived and message.body.text.strip()
    fields = {
        # With the same id, the app also folds a repeat after an answer that was lost.
        "sequence_id": update.first_id if update else message.id,
        "title": _title(message.title) if has_title else None,
        "priority": _SILENT if update and not update.wakes else _LEVELS[message.priority],
        "tags": _tags_of(message),
        "click": click,
        "actions": actions,
    }
    fields = {name: value for name, value in fields.items() if value}
    return fields | _text_of(message, lines, _size(to_json(fields)), markdown=markdown)


def fields_of_file(message: Message, file: Attachment, number: int) -> Fields:
    """Return the notification for a file that follows the text, which has woken its reader."""
    return {"sequence_id": f"{message.id}-{number}", "priority": _SILENT, "message": file.name}


def _text_of(message: Message, lines: list[Button], used: int, *, markdown: bool) -> Fields:
    room = _DOCUMENT_BYTES - used - 2 * _URL_BYTES  # leaves room for a file's link and name
    body = message.body
    if not body.text.strip():  # The server would show "triggered".
        body = type(body)(message.title)
    is_styled = markdown and any(
        span.style != "link" or _is_markdown(message) for span in body.spans
    )
    if is_styled and len(body.text) < _TEXT_BYTES:
        text = markdown_of(body.with_links(lines))
        if _size(text) <= _TEXT_BYTES and _json_size(text) <= room:
            return {"message": text, "markdown": True}
    # Markdown that has lost its middle may no longer parse, so long text is plain.
    limit = min(_TEXT_BYTES, room)
    ending = cut_middle("".join(f"\n{each.line}" for each in lines), limit // 2, _json_size)
    ending = ending and f"\n{ending}"
    return {"message": cut_middle(body.plain, limit - _json_size(ending), _json_size) + ending}


def _is_markdown(message: Message) -> bool:
    """Return whether its links were written as such, and not just added for its files."""
    return any(event.format == "markdown" or event.declared for event in message.events)


def _actions_of(message: Message) -> tuple[list[Fields], list[Button]]:
    """Return the buttons, and the lines for what cannot be one."""
    # A POST to an answer's or an acknowledgement's page does what that page's button would.
    wanted = [(button, bool(button.answer)) for button in message.buttons]
    if (ack := message.acknowledgement) and ack.url:
        wanted.insert(0, (Button(ack.label, ack.url), True))
    actions: list[Fields] = []
    lines = [Button(message.question_status, None)] if message.question_status else []
    for button, posts in wanted:
        if _fits(button.url) and len(actions) < _MOST_ACTIONS:
            kind = {"action": "http", "method": "POST", "clear": True} if posts else {}
            actions.append({"action": "view", "label": button.label, "url": button.url} | kind)
        elif not button.answer:
            lines.append(button)
        elif message.page and message.page not in lines:
            lines.append(message.page)
    return actions, lines


def _title(title: str) -> str:
    return cut_middle(" ".join(title.split()), _TITLE_BYTES, _size)


def document_of(topic: str, fields: Fields) -> bytes:
    """Return the JSON to post. In it, the server decodes a title like an RFC 2047 word, once."""
    if "=?" in (title := fields.get("title", "")):
        fields = fields | {"title": f"=?UTF-8?B?{b64encode(_bytes(title)).decode()}?="}
    return _bytes(to_json({"topic": topic, **fields}))


def _tags_of(message: Message) -> list[str]:
    tags, room = [], _TAGS_BYTES
    for tag in message.events[0].tags if len(message.events) == 1 else ():
        tag = tag.replace(",", " ")  # The server would split it there.
        if (room := room - _size(tag) - 1) < 0:
            break
        tags.append(tag)
    return tags


def _fits(url: str | None) -> bool:
    return bool(url) and _json_size(url or "") <= _URL_BYTES


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _size(text: str) -> int:
    return len(_bytes(text))


def _json_size(text: str) -> int:
    return _size(to_json(text)) - len('""')
