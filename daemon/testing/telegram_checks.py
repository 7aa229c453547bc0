"""How the Telegram stand-in parses and checks a request, and the errors that it answers with."""

import json
import re
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web

Json = dict[str, Any]

_REWRITTEN = {code: " " for code in range(32) if code != 10} | dict.fromkeys(
    [13, *range(0x2028, 0x202F), 0x30A, 0x333, 0x33F], ""
)
_STYLES = {"bold", "italic", "underline", "strikethrough", "code", "pre", "blockquote", "text_link"}


class ApiError(Exception):
    """Carries the `response` with which Telegram would refuse a request."""

    def __init__(self, status: int, description: str, **parameters: int) -> None:
        body = {"ok": False, "error_code": status, "description": description}
        body |= {"parameters": parameters} if parameters else {}
        wait = (
            {"Retry-After": str(parameters["retry_after"])} if "retry_after" in parameters else {}
        )
        self.response = web.json_response(body, status=status, headers=wait)


def bad_request(words: str, **parameters: int) -> ApiError:
    return ApiError(400, f"Bad Request: {words}", **parameters)


def too_many_requests(seconds: int) -> ApiError:
    return ApiError(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


def read_field(fields: Json, name: str, default: Any) -> Any:
    """Return a field's value, decoded: a form has its numbers and objects as JSON strings."""
    value = fields.get(name, default)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise bad_request(f"can't parse {name} JSON object") from None


def read_buttons(markup: Json) -> list[Json]:
    buttons = [button for row in markup.get("inline_keyboard", []) for button in row]
    for button in buttons:
        if "url" not in button and not 1 <= len(button.get("callback_data", "").encode()) <= 64:
            raise bad_request("BUTTON_DATA_INVALID")
        if "url" in button and not _is_link(url := button["url"]):
            raise bad_request(f"inline keyboard button URL '{url}' is invalid: Wrong HTTP URL")
    return buttons


def read_words(fields: Json, *, is_caption: bool) -> tuple[str, list[Json]]:
    """Return a request's text or caption, as `read_text` does."""
    if not is_caption:
        return read_text(fields.get("text", ""), read_field(fields, "entities", []))
    if _utf16_length(caption := fields.get("caption", "")) > 1024:
        raise bad_request("message caption is too long")
    return read_text(caption, read_field(fields, "caption_entities", [])) if caption else ("", [])


def read_text(raw: str, entities: list[Json]) -> tuple[str, list[Json]]:
    """Return the text and the entities as readers would see them, or raise `ApiError`."""
    if not raw:
        raise bad_request("message text is empty")
    if re.search(r"[\ud800-\udfff]", raw):
        raise bad_request("strings must be encoded in UTF-8")
    if len(raw.encode()) > 32768:
        raise bad_request("text is too long")
    cleaned = raw.translate(_REWRITTEN)
    text = cleaned.strip(" \n")
    if not re.search(r"[^\s\u200b-\u200f\u2800\ufeff]", text):
        raise bad_request("text must be non-empty")
    if _utf16_length(text) > 4096:  # the stricter of the two ways in which it may be counted
        raise bad_request("message is too long")
    trimmed = len(cleaned) - len(cleaned.lstrip(" \n"))

    def shown_at(offset: int) -> int:
        before = _utf16_length(utf16_slice(raw, 0, offset).translate(_REWRITTEN))
        return min(max(before - trimmed, 0), _utf16_length(text))

    shown: list[Json] = []
    for entity in entities:
        _check_entity(entity, raw)
        start, end = shown_at(entity["offset"]), shown_at(entity["offset"] + entity["length"])
        if start < end:
            shown.append(entity | {"offset": start, "length": end - start})
    if sum(24 + len(entity.get("url", "").encode()) for entity in shown[:100]) > 9500:
        raise bad_request("ENTITIES_TOO_LONG")
    return text, shown[:100]


def _check_entity(entity: Json, text: str) -> None:
    if entity.get("type") not in _STYLES:
        raise bad_request("can't parse entities: unsupported type specified")
    start, end = entity["offset"], entity["offset"] + entity["length"]
    if not 0 <= start <= end <= _utf16_length(text):
        raise bad_request(
            f"entity beginning at UTF-16 offset {start} ends after the end of the text"
        )
    for verb, offset in ("begins", start), ("ends", end):
        try:
            utf16_slice(text, 0, offset)
        except UnicodeDecodeError:
            raise bad_request(f"entity {verb} in a middle of a UTF-16 symbol") from None
    if entity["type"] == "text_link" and not _is_link(url := entity.get("url", "")):
        raise bad_request(f"entity URL '{url}' is invalid: Wrong HTTP URL")


def _is_link(url: str) -> bool:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return False
    if parts.scheme in ("tg", "ton", "tonsite"):
        return bool(host)
    is_host = ("." in host or ":" in host) and not re.search(r'[\s<>"\\^`{|}]', host)
    return parts.scheme in ("http", "https") and is_host and port != 0


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-be")) // 2


def utf16_slice(text: str, start: int, end: int) -> str:
    return text.encode("utf-16-be")[2 * start : 2 * end].decode("utf-16-be")
