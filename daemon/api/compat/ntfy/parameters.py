"""One message's parameters, from wherever ntfy takes them: JSON, headers or the query."""

import re
from typing import Any

from pydantic import ValidationError
from starlette.requests import Request

from daemon.api.authentication import header_text
from daemon.api.compat.call import Failure
from daemon.api.compat.fields import GoStruct, Texts, json_object
from daemon.api.compat.ntfy.errors import BadRequest, Code
from daemon.api.compat.text import decode_words
from daemon.model.errors import Invalid

_NAMES = {
    "message": "x-message message m",
    "title": "x-title title t",
    "priority": "x-priority priority prio p",
    "tags": "x-tags tags tag ta",
    "click": "x-click click",
    "icon": "x-icon icon",
    "attach": "x-attach attach a",
    "filename": "x-filename filename file f",
    "actions": "x-actions actions action",
    "delay": "x-delay delay x-at at x-in in",
    "markdown": "x-markdown markdown md",
    "email": "x-email x-e-mail email e-mail mail e",
    "call": "x-call call",
    "template": "x-template template tpl",
    "sequence_id": "x-sequence-id sequence-id sid",
}
# Browsers and Cloudflare send a Priority header of their own (RFC 9218).
_HTTP_PRIORITY = re.compile(r"u=\d(,\s*(i|\d))?|i")


class Parameters(GoStruct):
    topic: str = ""
    message: str = ""
    title: str = ""
    priority: str = ""
    tags: Texts = ()
    click: str = ""
    icon: str = ""
    attach: str = ""
    filename: str = ""
    actions: str | list[Any] = ""
    delay: str = ""
    markdown: bool = False
    email: str = ""
    call: str = ""
    template: str = ""
    sequence_id: str = ""


def is_yes(value: str) -> bool:
    return value.lower() in ("1", "yes", "true")


def from_request(request: Request) -> Parameters:
    found: dict[str, Any] = {
        field: _first(request, names.split()) for field, names in _NAMES.items()
    }
    found["message"] = found["message"].replace("\\n", "\n")
    found["tags"] = found["tags"].split(",")
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    found["markdown"] = is_yes(found["markdown"]) or media_type == "text/markdown"
    return Parameters.model_validate(found)


def from_json(body: bytes, request: Request) -> Parameters:
    """Return the parameters of a JSON body. Headers and the query fill what it leaves empty."""
    try:
        given = {name: value for name, value in json_object(body).items() if value}
        return Parameters.model_validate(dict(from_request(request)) | given)
    except (Invalid, ValidationError) as error:
        raise BadRequest(Code.JSON, Failure.of(error).detail) from None


def _first(request: Request, names: list[str]) -> str:
    for name in names:
        for value in request.headers.getlist(name):
            if value.strip() and not (name == "priority" and _HTTP_PRIORITY.fullmatch(value)):
                return decode_words(header_text(value)).strip()
    return next(filter(None, (request.query_params.get(name, "").strip() for name in names)), "")
