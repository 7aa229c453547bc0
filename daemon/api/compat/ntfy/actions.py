"""ntfy's action buttons, as JSON or in the short form `view, Open, https://…; http, …`."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import ValidationError

from daemon.api.bodies import parse_json
from daemon.api.compat.call import Failure
from daemon.api.compat.fields import GoStruct
from daemon.api.compat.ntfy.errors import BadRequest, Code
from daemon.config.values import AnyCase
from daemon.model.computing import count_steps
from daemon.model.errors import Invalid

_MOST = 3
_LONGEST = 32_000
_POSITIONS = ("action", "label", "url")
_SECTION = re.compile(
    r"""\s*+(?:(?P<name>[\w.-]++)\s*+=\s*+)?
        (?:(?P<quote>["'])(?P<quoted>(?:\\.|(?!(?P=quote))[^\\])*+)(?P=quote)\s*+
          |(?P<bare>[^,;]*+))
        (?P<end>[,;]|\Z)""",
    re.VERBOSE | re.DOTALL,
)


class Action(GoStruct):
    action: Annotated[Literal["view", "http", "broadcast", "copy"], AnyCase]
    label: str
    url: str = ""
    clear: bool = False


def parse_actions(given: str | list[Any]) -> list[Action]:
    try:
        if isinstance(given, str):
            if len(given) > _LONGEST:
                raise Invalid(f"are longer than {_LONGEST:,} characters")
            given = parse_json(given.encode()) if given.startswith("[") else list(_short(given))
        if len(given) > _MOST:
            raise Invalid(f"there may be {_MOST} at most")
        actions = [Action.model_validate(each) for each in given]
        if any(action.action in ("view", "http") and not action.url for action in actions):
            raise Invalid("view and http need a url")
    except (Invalid, ValidationError) as error:
        raise BadRequest(Code.ACTIONS, Failure.of(error).detail, "actions") from None
    return actions


def _short(text: str) -> Iterator[dict[str, str]]:
    fields: dict[str, str] = {}
    for section in _SECTION.finditer(text):
        count_steps()
        if quote := section["quote"]:
            value = section["quoted"].replace(f"\\{quote}", quote)
        else:
            value = section["bare"].strip()
        if name := section["name"]:
            fields[name.lower()] = value
        elif value and len(fields) < len(_POSITIONS):
            fields[_POSITIONS[len(fields)]] = value
        elif value:
            raise Invalid("put quotes around a value that holds a comma or a semicolon")
        if section["end"] != "," and fields:
            yield fields
            fields = {}
