"""Reads a body that may be JSON, a form or a multipart form."""

from collections.abc import AsyncGenerator, Iterable
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, model_validator
from starlette.requests import Request

from daemon.api.bodies import LARGEST_BODY, parse_json, read_body
from daemon.api.views import parse_id
from daemon.model.errors import Invalid

_MOST_FIELDS = 1000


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
    file_names: tuple[str, ...] = ()


async def read_fields(request: Request, limit: int = LARGEST_BODY) -> Fields:
    body = await read_body(request, limit)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "multipart/form-data":
        return await _multipart(request, body)
    # `curl -d` calls everything a form.
    if body and (media_type.endswith("json") or body.lstrip().startswith(b"{")):
        return Fields(json_object(body))
    try:
        pairs = parse_qsl(body.decode(errors="replace"), max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise Invalid(f"the form has more than {_MOST_FIELDS} fields") from None
    return Fields(_group_by_name(pairs))


def json_object(body: bytes) -> dict[str, Any]:
    document = parse_json(body)
    if not isinstance(document, dict):
        raise Invalid("the body must be a JSON object")
    return document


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
        yield body

    try:
        form = await MultiPartParser(request.headers, chunks(), max_fields=_MOST_FIELDS).parse()
    except (MultiPartException, ValueError) as error:
        raise Invalid(f"the multipart form cannot be read: {error}") from None
    await form.close()
    items = form.multi_items()
    return Fields(
        _group_by_name((name, value) for name, value in items if isinstance(value, str)),
        tuple(value.filename or name for name, value in items if not isinstance(value, str)),
    )


def _group_by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in lists.items()}
