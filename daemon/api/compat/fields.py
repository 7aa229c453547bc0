"""Reads a body that may be JSON, a form or a multipart form."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, ConfigDict, FailFast, model_validator
from starlette.requests import Request

from daemon.api.bodies import (
    LARGEST_BODY,
    declared_charset,
    in_utf8,
    parse_json,
    read_bytes,
    too_large,
)
from daemon.api.charsets import decode_body
from daemon.api.multipart import MOST_FIELDS, is_multipart, read_multipart
from daemon.api.uploads import read_body_with_files
from daemon.api.views import parse_id
from daemon.config.values import OneOrMany
from daemon.model.computing import compute
from daemon.model.errors import Invalid

T = TypeVar("T")

MOST_VALUES = 50_000
_FORM_PIECE = re.compile(rb".{1,16384}[^%]*+", re.DOTALL)

Items = Annotated[list[T], FailFast()]
"""A list whose first bad item is the only one reported: each error takes a kilobyte."""
Texts = Annotated[tuple[str, ...], FailFast(), OneOrMany]


class Lenient(BaseModel):
    """Another product's document: unknown fields are ignored, and `null` is the same as absent."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)
    _spellings: ClassVar[dict[str, str]] = {}
    """By their lower case, the names that may be written in any."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("must be a JSON object")
        filled = ((name, value) for name, value in given.items() if value not in (None, ""))
        return {cls._spellings.get(name.lower(), name): value for name, value in filled}


class GoStruct(Lenient):
    """A document of a product in Go, whose JSON decoder takes a member's name in any case."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        names = (field.alias or name for name, field in cls.model_fields.items())
        cls._spellings = {name.lower(): name for name in names}


class Fields(NamedTuple):
    values: dict[str, Any]
    """A form field that is repeated gives a list."""
    size: int
    """The bytes of the body, without any multipart files."""


async def read_fields(
    request: Request, limit: int = LARGEST_BODY, file_member: bytes = b""
) -> Fields:
    """Return the fields. A multipart form's files are left in the request's upload.

    JSON may have files under `file_member`, and so be larger than `limit`.
    """
    if is_multipart(request):
        parts = await read_multipart(request, limit)
        texts = ((name, decode_body(value, None, name)) for name, value in parts)
        return Fields(_group_by_name(texts), sum(len(value) for _, value in parts))
    if file_member:
        body = await read_body_with_files(request, limit, file_member)
    else:
        body = await read_bytes(request, limit)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    # `curl -d` calls everything a form.
    is_json = body and (media_type.endswith("json") or body.lstrip().startswith(b"{"))
    if len(body) > limit and not is_json:
        raise too_large(limit)
    if is_json:
        values = await compute(json_object, await in_utf8(request, body), size=len(body))
    else:
        values = await compute(_form, body, declared_charset(request), size=len(body))
    return Fields(values, len(body))


def json_object(body: bytes, most_values: int = MOST_VALUES) -> dict[str, Any]:
    document = parse_json(body, most_values)
    if not isinstance(document, dict):
        raise Invalid("the body must be a JSON object")
    return document


def _form(body: bytes, charset: str | None) -> dict[str, Any]:
    if body.count(b"&") >= MOST_FIELDS:
        raise Invalid(f"the form has more than {MOST_FIELDS} fields")
    pairs = (field.partition(b"=") for field in body.split(b"&"))
    named = ((_unquote(name, charset), value) for name, _, value in pairs if value)
    return _group_by_name((name, _unquote(value, charset, name)) for name, value in named)


def _unquote(quoted: bytes, charset: str | None, field: str | None = None) -> str:
    """Decode in pieces. All at once, the library takes fifty times the text's size."""
    pieces = _FORM_PIECE.findall(quoted.replace(b"+", b" "))
    return decode_body(b"".join(map(unquote_to_bytes, pieces)), charset, field)


def value_at(document: Any, path: Iterable[str]) -> Any:
    """Return the value at `path`, or `None`. In a list, a step is an index."""
    for step in path:
        if isinstance(document, list) and (index := parse_id(step)) is not None:
            document = document[index] if index < len(document) else None
        else:
            document = document.get(step) if isinstance(document, dict) else None
    return document


def _group_by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in lists.items()}
