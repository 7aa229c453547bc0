"""The part of ntfy's Go templates that most uses need: `{{.field.inner}}` from a JSON body."""

import json
import re
from collections.abc import Iterable
from typing import Any

from daemon.api.bodies import LARGEST_BODY, parse_json
from daemon.api.compat.fields import value_at
from daemon.api.compat.ntfy.errors import BadRequest, Code

_PLACEHOLDER = re.compile(r"\{\{-?\s*+((?:\.\w++)++)\s*+-?\}\}")


def fill_from(body: bytes, templates: Iterable[str]) -> list[str]:
    document = parse_json(body)
    return [_fill(template, document) for template in templates]


def _fill(template: str, document: Any) -> str:
    if "{{" in _PLACEHOLDER.sub("", template):
        raise BadRequest(Code.TEMPLATE, "only {{.field.inner}} is supported", "template")
    room = LARGEST_BODY

    def value_of(placeholder: re.Match[str]) -> str:
        nonlocal room
        value = value_at(document, placeholder[1].split(".")[1:])
        if not isinstance(value, str):
            value = "<no value>" if value is None else json.dumps(value, ensure_ascii=False)
        if (room := room - len(value)) < 0:
            raise BadRequest(Code.TEMPLATE, "gives too long a text", "template")
        return value

    return _PLACEHOLDER.sub(value_of, template)
