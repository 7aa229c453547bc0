"""What the protocols share: the shape of one, its caller's key, and errors put into words."""

from base64 import b64decode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

import structlog
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from daemon.api.authentication import CONTROL, CONTROL_KEY, Authenticator
from daemon.api.authorization import Grant, grant_for
from daemon.api.problems import Unauthorized, status_of
from daemon.api.services import Services
from daemon.config.problems import dotted, plain_message
from daemon.config.redaction import redact
from daemon.model.errors import Invalid, Refusal, Unavailable

log = structlog.get_logger()

_LONGEST_ERROR = 500


class Call(NamedTuple):
    request: Request
    parts: Mapping[str, str]
    """The named parts of its path."""
    services: Services
    authenticator: Authenticator

    def grant(self, *tokens: str | None) -> Grant:
        """For the first key among `tokens` and the Authorization header. Cookies never count."""
        if self.request.scope.get(CONTROL):
            return grant_for(CONTROL_KEY, self.request)
        for token in (*tokens, *tokens_in(self.request.headers.get("authorization", ""))):
            if token and (key := self.authenticator.key_for(token)):
                return grant_for(key, self.request)
        raise Unauthorized("this needs the token of a key; `tidings keys new` makes one")

    def require_health(self) -> None:
        if self.services.status.troubles() or not self.services.publisher.is_open:
            raise Unavailable("the daemon is not well; `tidings status` says why")


def tokens_in(authorization: str) -> list[str]:
    """Of Basic, the password and the user: senders differ in where they put a lone token."""
    scheme, _, value = authorization.strip().partition(" ")
    match scheme.lower():
        case "bearer":
            return [value.strip()]
        case "basic":
            user, _, password = decode_base64(value).partition(":")
            return [password, user]
    return []


def decode_base64(text: str) -> str:
    """In either alphabet, padded or not. Empty if it is not base64."""
    try:
        return b64decode(f"{text}==", altchars=b"-_").decode(errors="replace")
    except ValueError:
        return ""


class Failure(NamedTuple):
    status: int
    words: str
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
                words = redact(f"{field}: {error}" if field else str(error))
                return cls(status, words[:_LONGEST_ERROR], error)
        log.error("a request failed", exc_info=error)
        return cls(500, "something went wrong in the daemon; its log has the cause", error)


Handler = Callable[[Call], Awaitable[Response]]


def _plain_error(failure: Failure) -> Response:
    return JSONResponse({"error": failure.words}, failure.status)


class Protocol(NamedTuple):
    routes: Sequence[tuple[str, str, Handler]]
    """Methods, a regular expression for the path, and what answers it."""
    refuse: Callable[[Failure], Response] = _plain_error

    async def answer(self, handler: Handler, call: Call) -> Response:
        try:
            return await handler(call)
        except Exception as error:
            response = self.refuse(Failure.of(error))
        if response.status_code == 503:
            response.headers["Retry-After"] = "5"
        return response
