"""Reads the events of a request to our own API, as JSON or as a form, and stores their files."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from starlette.requests import Request

from daemon.api.bodies import (
    LARGEST_BODY,
    LARGEST_BULK_BODY,
    in_utf8,
    parse_as,
    parse_json,
    validated,
)
from daemon.api.charsets import decode_body
from daemon.api.multipart import is_multipart, read_multipart
from daemon.api.uploads import add_base64, read_body_with_files, store_files
from daemon.model.computing import compute
from daemon.model.errors import Invalid, TooLarge
from daemon.model.file import File
from daemon.routing.submission import LONGEST_BATCH, Submission, Uploaded

Batch = Annotated[list[Submission], Field(max_length=LONGEST_BATCH, fail_fast=True)]

EVENT = TypeAdapter(Submission)
_BATCH: TypeAdapter[list[Submission]] = TypeAdapter(Batch)
_UPLOADED = TypeAdapter(Uploaded)
_FILE_MEMBER = b"content"
WHOLE_EVENT = "event"
LIST_FIELDS = ("to", "channels", "tags")
FIELDS_IN_JSON = ("payload", "subject", "alert", "actions")


async def read_event(request: Request, tenant: str) -> Submission:
    if is_multipart(request):
        return await _read_form(request, tenant)
    body = await read_body_with_files(request, LARGEST_BODY, _FILE_MEMBER)
    event = await parse_as(EVENT, await in_utf8(request, body))
    if len(body) > LARGEST_BODY:
        await compute(_check_size, [event], LARGEST_BODY, size=len(body))
    if not event.attachments:
        return event
    return (await _with_stored_files(request, tenant, [event], ""))[0]


async def read_batch(request: Request, tenant: str) -> list[Submission]:
    body = await read_body_with_files(request, LARGEST_BULK_BODY, _FILE_MEMBER)
    events = await parse_as(_BATCH, await in_utf8(request, body))
    if len(body) > LARGEST_BULK_BODY:
        await compute(_check_size, events, LARGEST_BULK_BODY, size=len(body))
    return await _with_stored_files(request, tenant, events, "[{}].")


def _check_size(events: Sequence[Submission], limit: int) -> None:
    if (
        sum(
            len(event.model_dump_json(exclude={"attachments"}, exclude_none=True))
            for event in events
        )
        > limit
    ):
        raise TooLarge(f"without its attachments, the body is larger than {limit:,} bytes")


async def _with_stored_files(
    request: Request, tenant: str, events: Sequence[Submission], place: str
) -> list[Submission]:
    stored = list(events)
    for index, event in enumerate(events):
        for number, file in enumerate(event.attachments or ()):
            field = f"{place.format(index)}attachments[{number}].content"
            await add_base64(request, file.name, file.content_type or "", file.content, field)
        if event.attachments:
            fields = dict(event) | {"attachments": None}
            stored[index] = Uploaded.model_construct(
                **fields, files=await store_files(request, tenant)
            )
    return stored


async def _read_form(request: Request, tenant: str) -> Submission:
    fields = await read_multipart(request, LARGEST_BODY, [WHOLE_EVENT])
    files = await store_files(request, tenant)
    size = sum(len(value) for _, value in fields)
    return await compute(_event_of_form, fields, files, size=size)


def _event_of_form(fields: Sequence[tuple[str, bytes]], files: tuple[File, ...]) -> Submission:
    """Return the event that is in the field `event` as JSON, or in a field for each member."""
    document: dict[str, Any] = {}
    for name, value in fields:
        if name == WHOLE_EVENT:
            if not isinstance(whole := _value_of(name, value, is_json=True), dict):
                raise Invalid("must be a JSON object", name)
            document = whole | document
        elif name in LIST_FIELDS and not value.startswith(b"["):
            earlier = document.get(name)
            document[name] = [*earlier] if isinstance(earlier, list) else []
            document[name].append(_value_of(name, value, is_json=False))
        elif value:
            document[name] = _value_of(name, value, is_json=name in (*FIELDS_IN_JSON, *LIST_FIELDS))
    if name := next((name for name in ("attachments", "files") if name in document), ""):
        raise Invalid("in a form, each file is a part of its own, with a file name", name)
    return validated(_UPLOADED, document | {"files": files})


def _value_of(name: str, value: bytes, *, is_json: bool) -> Any:
    try:
        return parse_json(value) if is_json else decode_body(value, None)
    except Invalid as error:
        raise Invalid(str(error).removeprefix("the body "), name) from None
