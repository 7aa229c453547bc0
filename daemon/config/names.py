"""What names and ids may look like, in the config and in the API alike."""

import json
import re
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field
from pydantic_core import to_json

from daemon.config.values import OneOrMany
from daemon.model.question import LONGEST_LABEL
from daemon.model.quiet_hours import normalize_quiet_hours, normalize_time_of_day
from daemon.model.recipient import EVERYONE, GROUP_PREFIX

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
LONGEST_NAME = 255
_LARGEST_ATTRIBUTES = 4096


def _name(value: str) -> str:
    if _CONTROL.search(value):
        raise ValueError("must not hold line breaks or other control characters")
    return value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be blank")
    return value.strip()


def _recipient_id(value: str) -> str:
    if value.startswith(GROUP_PREFIX):
        raise ValueError(f'only a group\'s name starts with "{GROUP_PREFIX}"')
    return value


def _not_built_in(group: str) -> str:
    if group == EVERYONE:
        raise ValueError(f'the group "{EVERYONE}" is built in: it holds every active person')
    return group


def _without_slash(value: str) -> str:
    if "/" in value:
        raise ValueError('must not hold "/"')
    return value


def _pattern(value: str) -> str:
    if "*" in value.removesuffix(".*") and value != "*":
        raise ValueError(f'{value!r}: a pattern is a type, "prefix.*" or "*"')
    return value


def _timezone(value: str) -> str:
    try:
        ZoneInfo(value)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'{value!r} is not a time zone such as "Europe/Paris"') from None
    return value


def check_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    if len(to_json(attributes)) > _LARGEST_ATTRIBUTES:
        raise ValueError(f"is larger than {_LARGEST_ATTRIBUTES:,} bytes as JSON")
    json.dumps(attributes, allow_nan=False, default=str)
    return attributes


Attributes = Annotated[dict[str, Any], AfterValidator(check_attributes)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME), AfterValidator(_name)]
Names = Annotated[tuple[Name, ...], OneOrMany]
ButtonLabel = Annotated[
    str, Field(max_length=LONGEST_LABEL), AfterValidator(_name), AfterValidator(_not_blank)
]
AnswerId = ButtonLabel
RecipientId = Annotated[Name, AfterValidator(_recipient_id), AfterValidator(_without_slash)]
SubjectType = Annotated[Name, AfterValidator(_without_slash)]
AnyGroupName = Annotated[Name, AfterValidator(lambda name: name.removeprefix(GROUP_PREFIX))]
GroupName = Annotated[AnyGroupName, AfterValidator(_not_built_in)]
"""One whose members can be set."""
GroupNames = Annotated[list[GroupName], Field(max_length=1000, fail_fast=True)]
FullName = Annotated[str, Field(max_length=LONGEST_NAME)]
Address = Annotated[str, Field(max_length=1000)]
HeartbeatName = Annotated[Name, Field(max_length=200), AfterValidator(_without_slash)]
TypePattern = Annotated[Name, AfterValidator(_pattern)]
TypePatterns = Annotated[tuple[TypePattern, ...], OneOrMany]
TimeZone = Annotated[Name, AfterValidator(_timezone)]
QuietHours = Annotated[Name, AfterValidator(normalize_quiet_hours)]
TimeOfDay = Annotated[Name, AfterValidator(normalize_time_of_day)]
AppScheme = Annotated[
    str,
    Field(pattern=r"^[A-Za-z][A-Za-z0-9+.-]{0,62}(://)?$"),
    AfterValidator(lambda scheme: scheme.removesuffix("://")),
]
