"""What the protocols share: a route table, authorization, and errors as a status and a text."""

from base64 import b64decode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

import structlog
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from daemon.api.authentication import CONTROL, CONTROL_KEY, Callers
from daemon.api.authorization import CALLERS, Grant, require
from daemon.api.client_address import client_of
from daemon.api.problems import Unauthorized, retry_header, status_of
from daemon.api.services import Services
from daemon.config.problems import dotted, plain_message
from daemon.config.redaction import redact
from daemon.model.access import Key, Permission
from daemon.model.errors import Invalid, Refusal, Unavailable
from daemon.model.resources import Shortage, shortage
from daemon.model.text import cut_middle

log = structlog.get_logger()

_LONGEST_ERROR = 500


class Call(NamedTuple):
    request: Request
    parts: Mapping[str, str]
    """The named parts of its path."""
    services: Services

    def grant(self, *tokens: str | None, permission: Permission = Permission.PUBLISH) -> Grant:
        """Authorize the first key among `tokens` and the Authorization header, never a cookie."""
        key = CONTROL_KEY if self.request.scope.get(CONTROL) else self._key(tokens)
        self.request.scope[CALLERS] = Callers(key)
        return require(self.request, permission)

    def _key(self, tokens: Sequence[str | None]) -> Key:
        in_header = tokens_in(self.request.headers.get("authorization", ""))
        for token in (given := [token for token in (*tokens, *in_header) if token]):
            if key := self.services.keys.find(token):
                return key
        if given:
            self.services.keys.note_refusal("compat", client_of(self.request, self.services))
        raise Unauthorized("this needs the token of a key; `tidings keys new` makes one")

    async def require_health(self) -> None:
        if await self.services.status.check() or not self.services.publisher.is_open:
            raise Unavailable("the daemon is not healthy; `tidings status` says why")


def tokens_in(authorization: str) -> list[str]:
    """Return the header's possible tokens. With Basic, senders use the password or the user."""
    scheme, _, value = authorization.strip().partition(" ")
    match scheme.lower():
        case "bearer":
            return [value.strip()]
        case "basic":
            user, _, password = decode_base64(value).partition(":")
            return [password, user]
    return []


def decode_base64(text: str) -> str:
    """Decode base64 of either alphabet, padded or not. Return an empty text for anything else."""
    try:
        return b64decode(f"{text}==", altchars=b"-_").decode(errors="replace")
    except ValueError:
        return ""


class Failure(NamedTuple):
    status: int
    detail: str
    error: Exception

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        match error:
            case ValidationError():
                first = error.errors()[0]
                return cls.of(Invalid(plain_message(first), dotted(first["loc"])))
            case Refusal(field=field):
                # None of these protocols knows 422.
                status = 400 if isinstance(error, Invalid) else status_of(error)
                detail = redact(f"{field}: {error}" if field else str(error))
                return cls(status, cut_middle(detail, _LONGEST_ERROR), error)
        if lacking := shortage(error):
            return cls.of(Shortage(lacking))
        log.error("a request failed", exc_info=error)
        return cls(500, "something went wrong in the daemon; its log has the cause", error)


Handler = Callable[[Call], Awaitable[Response]]


def _plain_error(failure: Failure) -> Response:
    return JSONResponse({"error": failure.detail}, failure.status)


class Protocol(NamedTuple):
    routes: Sequence[tuple[str, str, Handler]]
    """Methods, a regular expression for the path, and what answers it."""
    error_response: Callable[[Failure], Response] = _plain_error

    async def handle(self, handler: Handler, call: Call) -> Response:
        try:
            return await handler(call)
        except Exception as error:
            response = self.error_response(Failure.of(error))
            response.headers.update(retry_header(response.status_code, error))
            return response
