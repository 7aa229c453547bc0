"""Reads a body that may be JSON, a form or a multipart form."""

import asyncio
import re
from collections.abc import AsyncGenerator, Iterable
from typing import Annotated, Any, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, ConfigDict, FailFast, model_validator
from starlette.requests import Request

from daemon.api.bodies import LARGEST_BODY, parse_json, read_body
from daemon.api.views import parse_id
from daemon.config.values import OneOrMany
from daemon.model.computing import compute
from daemon.model.errors import Invalid

T = TypeVar("T")

MOST_VALUES = 50_000
_MOST_FIELDS = 1000
_MULTIPART_SLICE = 4096
_FORM_PIECE = re.compile(rb".{1,16384}[^%]*+", re.DOTALL)

Items = Annotated[list[T], FailFast()]
"""A list whose first bad item is the only one reported: each error takes a kilobyte."""
Texts = Annotated[tuple[str, ...], FailFast(), OneOrMany]


class Lenient(BaseModel):
    """Another product's document: unknown fields are ignored, and `null` is the same as absent."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("must be a JSON object")
        return {name: value for name, value in given.items() if value not in (None, "")}


class Fields(NamedTuple):
    values: dict[str, Any]
    """A form field that is repeated gives a list."""
    size: int
    """The bytes of the body."""
    file_names: tuple[str, ...] = ()


async def read_fields(request: Request, limit: int = LARGEST_BODY) -> Fields:
    body = await read_body(request, limit)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "multipart/form-data":
        return await _multipart(request, body)
    # `curl -d` calls everything a form.
    is_json = body and (media_type.endswith("json") or body.lstrip().startswith(b"{"))
    values = await compute(json_object if is_json else _form, body, size=len(body))
    return Fields(values, len(body))


def json_object(body: bytes, most_values: int = MOST_VALUES) -> dict[str, Any]:
    document = parse_json(body, most_values)
    if not isinstance(document, dict):
        raise Invalid("the body must be a JSON object")
    return document


def _form(body: bytes) -> dict[str, Any]:
    if body.count(b"&") >= _MOST_FIELDS:
        raise Invalid(f"the form has more than {_MOST_FIELDS} fields")
    pairs = (field.partition(b"=") for field in body.split(b"&"))
    return _group_by_name((_unquote(name), _unquote(value)) for name, _, value in pairs if value)


def _unquote(quoted: bytes) -> str:
    """Decode in pieces. All at once, the library takes fifty times the text's size."""
    pieces = _FORM_PIECE.findall(quoted.replace(b"+", b" "))
    return b"".join(map(unquote_to_bytes, pieces)).decode(errors="replace")


def value_at(document: Any, path: Iterable[str]) -> Any:
    """Return the value at `path`, or `None`. In a list, a step is an index."""
    for step in path:
        if isinstance(document, list) and (index := parse_id(step)) is not None:
            document = document[index] if index < len(document) else None
        else:
            document = document.get(step) if isinstance(document, dict) else None
    return document


async def _multipart(request: Request, body: bytes) -> Fields:
    from starlette.formparsers import MultiPartException, MultiPartParser

    async def chunks() -> AsyncGenerator[bytes]:
        for start in range(0, len(body), _MULTIPART_SLICE):
            yield body[start : start + _MULTIPART_SLICE]
            await asyncio.sleep(0)  # The parser is Python, and may look at every byte.

    try:
        form = await MultiPartParser(request.headers, chunks(), max_fields=_MOST_FIELDS).parse()
    except (MultiPartException, ValueError) as error:
        raise Invalid(f"the multipart form cannot be read: {error}") from None
    await form.close()
    items = form.multi_items()
    return Fields(
        _group_by_name((name, value) for name, value in items if isinstance(value, str)),
        len(body),
        tuple(value.filename or name for name, value in items if not isinstance(value, str)),
    )


def _group_by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in lists.items()}
