"""Reads a request's body, within limits of size and time."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from functools import cached_property
from typing import Annotated, Any, TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from daemon.api.authorization import callers_of
from daemon.api.charsets import as_utf8, charset_of, decode_body
from daemon.api.large_bodies import MEBIBYTE, SMALL_BODY
from daemon.api.lazy_route import LazyRoute
from daemon.api.problems import TooSlow
from daemon.api.services import Services
from daemon.attachments.uploads import Upload
from daemon.model.computing import compute
from daemon.model.errors import Invalid, TooLarge

T = TypeVar("T")

LARGEST_BODY = MEBIBYTE
LARGEST_BULK_BODY = 8 * MEBIBYTE
MOST_JSON_VALUES = 400_000
BODY_SECONDS = 30.0
ADMISSION = "tidings.admission"
"""The key of a request's scope under which the middleware stores its `BodyAdmission`."""


class BodyAdmission:
    """One request's turns at `LargeBodies` and its files, which it keeps until it is answered."""

    upload: Upload | None = None

    def __init__(self, services: Services) -> None:
        self.services = services

    @cached_property
    def exits(self) -> AsyncExitStack:
        return AsyncExitStack()

    @property
    def holds_anything(self) -> bool:
        return "exits" in self.__dict__


def admission_of(request: Request) -> BodyAdmission:
    admission: BodyAdmission = request.scope[ADMISSION]
    return admission


def too_large(limit: int) -> TooLarge:
    return TooLarge(f"the body is larger than {limit:,} bytes")


async def read_body(request: Request, limit: int = LARGEST_BODY) -> bytes:
    """Return a body that is text, in UTF-8 unless it was meant to be and is not."""
    return await in_utf8(request, await read_bytes(request, limit))


async def in_utf8(request: Request, body: bytes) -> bytes:
    if charset := declared_charset(request):
        return await compute(as_utf8, body, charset, size=len(body))
    return body


def declared_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def declared_charset(request: Request) -> str | None:
    return charset_of(request.headers.get("content-type", ""))


async def read_bytes(request: Request, limit: int = LARGEST_BODY) -> bytes:
    """Return the body of an authenticated request. A large one waits for its turn."""
    body, rest = await read_start(request, limit)
    if rest:
        raise too_large(limit)
    return body


async def read_start(request: Request, limit: int) -> tuple[bytes, AsyncIterator[bytes] | None]:
    """Return the body or, if it is larger than `limit`, what was read of it and the rest."""
    chunks = request.stream()
    if (declared := declared_size(request)) > limit:
        return b"", chunks
    body, has_turn = bytearray(), False
    try:
        async with asyncio.timeout(BODY_SECONDS) as deadline:
            async for chunk in chunks:
                body += chunk
                if len(body) > limit:
                    return bytes(body), chunks
                if len(body) > SMALL_BODY and not has_turn:
                    deadline.reschedule(None)
                    admission, has_turn = admission_of(request), True
                    large_bodies = admission.services.large_bodies
                    turn = large_bodies.receiving(caller_of(request), declared or limit)
                    await admission.exits.enter_async_context(turn)
                    deadline.reschedule(asyncio.get_running_loop().time() + BODY_SECONDS)
    except (TimeoutError, ClientDisconnect):
        raise TooSlow(f"the body did not arrive within {BODY_SECONDS:.0f} s") from None
    if has_turn:
        await take_handling_turn(request, len(body))
    return bytes(body), None


async def take_handling_turn(request: Request, size: int) -> None:
    if size > SMALL_BODY:
        admission = admission_of(request)
        turn = admission.services.large_bodies.handling(caller_of(request), size)
        await admission.exits.enter_async_context(turn)


def caller_of(request: Request) -> str:
    """Return the key's name, or the tenant of a person: sessions are too many to count apart."""
    key, person = callers_of(request)
    return key.name if key else f"people of {person and person.recipient.tenant}"


def parse_json(body: bytes, most_values: int = MOST_JSON_VALUES) -> Any:
    """Parse JSON. Unlike the standard parser, refuse lone surrogates and very deep nesting."""
    if len(body) > most_values and _count_values(body, most_values) > most_values:
        raise TooLarge(f"the body holds more than {most_values:,} JSON values")
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        decode_body(body, None)  # If that is the cause, its error says so.
        raise Invalid(f"the body is not valid JSON in UTF-8: {error}") from None


def _count_values(body: bytes, most: int) -> int:
    """Count values by their punctuation, without building them: each takes up to 200 bytes."""
    count = sum(map(body.count, b",[{"))
    if count > most:
        # A value has at most two strings, its name and itself, and so four quotes.
        pieces = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * most)
        outside_strings = bytearray()
        for piece in pieces[::2]:
            outside_strings += piece
        count = sum(map(outside_strings.count, b",[{"))
    return count


async def parse_as(shape: TypeAdapter[T], body: bytes) -> T:
    return await compute(lambda: validated(shape, parse_json(body)), size=len(body))


def validated(shape: TypeAdapter[T], document: object) -> T:
    """Validate a body. Raise FastAPI's error, since a `ValidationError` gets a 500."""
    try:
        return shape.validate_python(document)
    except ValidationError as error:
        found = [{**each, "loc": ("body", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(found) from None


class _ParsedRequest(Request):
    raw = b""
    parsed: Any = None

    async def body(self) -> bytes:
        return self.raw

    async def json(self) -> Any:
        return self.parsed


class JsonRoute(LazyRoute):
    """Takes the body for JSON whatever its Content-Type, since `curl -d` says it is a form."""

    largest_body = LARGEST_BODY

    @cached_property
    def _shape(self) -> TypeAdapter[Any]:
        assert self.body_field
        declared = self.body_field.field_info
        shape: Any = Annotated[declared.annotation, None, *declared.metadata]
        return TypeAdapter(shape)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def parse_and_handle(request: Request) -> Response:
            if self.body_field is None:
                return await handle(request)
            raw = await read_body(request, self.largest_body)
            headers = [(b"content-type", b"application/json"), *request.scope["headers"]]
            ready = _ParsedRequest({**request.scope, "headers": headers}, request.receive)
            ready.raw = raw
            if len(raw) > SMALL_BODY:
                # FastAPI validates on the loop, but passes over a model that is valid already.
                ready.parsed = await parse_as(self._shape, raw)
            elif raw:
                ready.parsed = parse_json(raw)
            return await handle(ready)

        return parse_and_handle


class BulkRoute(JsonRoute):
    largest_body = LARGEST_BULK_BODY
