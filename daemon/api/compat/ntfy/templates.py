"""The part of ntfy's Go templates that most uses need: `{{.field.inner}}` from a JSON body."""

import json
import re
from collections.abc import Iterable
from typing import Any

from daemon.api.bodies import LARGEST_BODY, parse_json
from daemon.api.compat.fields import value_at
from daemon.api.compat.ntfy.errors import BadRequest, Code
from daemon.model.errors import Invalid

# A dash takes away the blanks on its side.
_PLACEHOLDER = re.compile(r"(?:(?<!\s)\s*+\{\{-|\{\{-?)\s*+((?:\.\w++)++)\s*+(?:-\}\}\s*+|\}\})")


def fill_from(body: bytes, templates: Iterable[str]) -> list[str]:
    try:
        document = parse_json(body)
    except Invalid as error:
        raise BadRequest(
            Code.TEMPLATE_BODY,
            f"{error}. A template is filled from JSON: the body of a POST to /TOPIC, with the "
            "templates in the headers Title and Message, or else the member message",
            "template",
        ) from None
    return [_fill(template, document) for template in templates]


def _fill(template: str, document: Any) -> str:
    if "{{" in _PLACEHOLDER.sub("", template):
        raise BadRequest(
            Code.TEMPLATE,
            "write only {{.field.inner}}, with a number for an item of a list: {{.alerts.0.name}}. "
            "For alerts, name the template alertmanager or grafana",
            "template",
        )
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
