"""ntfy's error codes and document."""

from enum import IntEnum

from starlette.responses import JSONResponse, Response

from daemon.api.compat.call import Failure
from daemon.model.errors import Invalid


class Code(IntEnum):
    DELAY = 40004
    DELAY_TOO_SMALL = 40005
    DELAY_TOO_LARGE = 40006
    PRIORITY = 40007
    TOPIC = 40009
    RESERVED_TOPIC = 40010
    ATTACHMENT_URL = 40013
    ACTIONS = 40018
    ICON_URL = 40021
    JSON = 40024
    TEMPLATE_BODY = 40042
    TEMPLATE = 40043
    SEQUENCE_ID = 40049


class BadRequest(Invalid):
    def __init__(self, code: Code, message: str, field: str | None = None) -> None:
        super().__init__(message, field)
        self.code = code


def error_response(failure: Failure) -> Response:
    """Return ntfy's error document. Home Assistant fails on any further member."""
    status, detail, error = failure
    general = 40000 if status == 400 else status * 100 + 1
    code = error.code if isinstance(error, BadRequest) else general
    return JSONResponse({"code": code, "http": status, "error": detail}, status)
