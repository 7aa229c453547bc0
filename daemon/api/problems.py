"""Turns every error into an RFC 9457 problem document that names the field."""

import math
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import structlog
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from daemon.config.problems import dotted, plain_message
from daemon.config.redaction import redact
from daemon.model.errors import (
    Conflict,
    Forbidden,
    Gone,
    Invalid,
    Mistakes,
    NotFound,
    Refusal,
    TooFrequent,
    TooLarge,
    Unavailable,
)
from daemon.model.resources import Shortage, shortage
from daemon.model.text import cut_middle

log = structlog.get_logger()

MEDIA_TYPE = "application/problem+json"
_ERRORS_SHOWN = 20
_LONGEST_TEXT = 1000


class Unauthorized(Refusal):
    pass


class TooSlow(Refusal):
    pass


_STATUSES: dict[type[Refusal], int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    TooSlow: 408,
    Conflict: 409,
    Gone: 410,
    TooLarge: 413,
    Invalid: 422,
    Mistakes: 422,
    TooFrequent: 429,
    Unavailable: 503,
    Shortage: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}}


class FieldError(BaseModel):
    field: str
    detail: str
    recipient: str | None = None
    line: int | None = None


class Problem(BaseModel):
    """An error, as in RFC 9457. `field` names the first thing that is wrong, and `errors` each."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    field: str | None = None
    errors: list[FieldError] | None = None
    problems: list[str] | None = None
    warnings: list[str] | None = None


def status_of(refusal: Refusal) -> int:
    return status_of_kind(type(refusal))


def status_of_kind(kind: type[Refusal]) -> int:
    return next(_STATUSES[each] for each in kind.__mro__ if each in _STATUSES)


def retry_header(status: int, error: Exception | None = None) -> dict[str, str]:
    """Return `Retry-After` for a refusal that may work later."""
    if isinstance(error, TooFrequent):
        return {"Retry-After": str(math.ceil(error.wait))}
    return {"Retry-After": "5"} if status == 503 else {}


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Any
) -> Response:
    document = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=redact(detail), **members
    )
    body = document.model_dump_json(exclude_none=True)
    headers = {**_HEADERS.get(status, {}), **retry_header(status), **(headers or {})}
    return Response(body, status, headers, MEDIA_TYPE)


def problem_of(error: Exception) -> Response:
    match error:
        case Mistakes():
            return _with_mistakes(error)
        case Refusal(field=field):
            detail = f"{field}: {error}" if field else str(error)
            status = status_of(error)
            return problem(
                status, detail, retry_header(status, error), field=field and redact(field)
            )
        case RequestValidationError():
            # The first part of a location says only "body" or "query".
            return _invalid([{**each, "loc": each["loc"][1:]} for each in error.errors()])
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
    if lacking := shortage(error):
        return problem_of(Shortage(lacking))
    log.error("a request failed", exc_info=error)
    return problem(500, "something went wrong in the daemon; its log has the cause")


async def handle_error(request: Request, error: Exception) -> Response:
    return problem_of(error)


def _with_mistakes(error: Mistakes) -> Response:
    def shown(text: str) -> str:
        return cut_middle(redact(text), _LONGEST_TEXT)

    found = [m._replace(field=shown(m.field), detail=shown(m.detail)) for m in error.mistakes]
    return problem(
        422,
        shown(str(error)),
        field=found[0].field or None,
        errors=[FieldError(**mistake._asdict()) for mistake in found],
        problems=list(map(str, found)),
        warnings=list(map(shown, error.warnings)) or None,
    )


def _invalid(found: Sequence[Any]) -> Response:
    errors = [
        FieldError(
            field=cut_middle(redact(dotted(each["loc"])), 300), detail=redact(plain_message(each))
        )
        for each in found[:_ERRORS_SHOWN]
    ]
    detail = "; ".join(f"{e.field}: {e.detail}" if e.field else e.detail for e in errors[:3])
    return problem(422, detail, field=errors[0].field or None, errors=errors)
