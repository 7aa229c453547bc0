"""Reads a request's body, within limits of size and time."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from daemon.api.problems import TooLarge, TooSlow
from daemon.model.errors import Invalid

T = TypeVar("T")

MEBIBYTE = 2**20
LARGEST_BODY = MEBIBYTE
LARGEST_BULK_BODY = 8 * MEBIBYTE
BODY_SECONDS = 30.0


async def read_body(request: Request, limit: int = LARGEST_BODY) -> bytes:
    too_large = f"the body is larger than {limit:,} bytes"
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge(too_large)
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise TooLarge(too_large)
    except (TimeoutError, ClientDisconnect):
        raise TooSlow(f"the body did not arrive within {BODY_SECONDS:.0f} s") from None
    return bytes(body)


def parse_json(body: bytes) -> Any:
    """Parse JSON. Unlike the standard parser, refuse lone surrogates and very deep nesting."""
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(f"the body is not valid JSON in UTF-8: {error}") from None


def parse_as(shape: TypeAdapter[T], body: bytes) -> T:
    """Parse and validate JSON. Raise FastAPI's error, since a `ValidationError` gets a 500."""
    try:
        return shape.validate_python(parse_json(body))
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


class JsonRoute(APIRoute):
    """Takes the body for JSON whatever its Content-Type, since `curl -d` says it is a form."""

    largest_body = LARGEST_BODY

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def parse_and_handle(request: Request) -> Response:
            if self.body_field is None:
                return await handle(request)
            raw = await read_body(request, self.largest_body)
            headers = [(b"content-type", b"application/json"), *request.scope["headers"]]
            ready = _ParsedRequest({**request.scope, "headers": headers}, request.receive)
            ready.raw, ready.parsed = raw, parse_json(raw) if raw else None
            return await handle(ready)

        return parse_and_handle


class BulkRoute(JsonRoute):
    largest_body = LARGEST_BULK_BODY
