"""Gotify's `POST /message`."""

from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import Field
from starlette.responses import JSONResponse, Response

from daemon.api.compat.call import Call, Failure, Protocol
from daemon.api.compat.drafts import Draft, publish, type_for
from daemon.api.compat.fields import GoStruct, read_fields, value_at
from daemon.api.uploads import store_files
from daemon.model.clock import moment
from daemon.model.errors import Invalid
from daemon.model.event import Priority

_LOWEST_OF = ((10, Priority.CRITICAL), (8, Priority.HIGH), (4, Priority.NORMAL))
_UNSET_PRIORITY = 5
_UNDERSTOOD_EXTRAS = {"client::display", "client::notification"}


class _Message(GoStruct):
    message: str = ""
    title: str = ""
    priority: int | None = Field(None, gt=-(2**63), lt=2**63)
    extras: dict[str, Any] = Field(default_factory=dict)

    def extra(self, *path: str) -> str:
        value = value_at(self.extras, path)
        return value if isinstance(value, str) else ""


def _priority(number: int) -> Priority:
    return next((named for lowest, named in _LOWEST_OF if number >= lowest), Priority.LOW)


async def _create_message(call: Call) -> Response:
    request = call.request
    grant = call.grant(request.query_params.get("token"), request.headers.get("x-gotify-key"))
    fields = await read_fields(request)
    given = _Message.model_validate({**request.query_params, **fields.values})
    if not given.message.strip():
        raise Invalid("Field 'message' is required")
    draft = Draft(
        type_for(grant),
        title=given.title.strip() or type_for(grant),
        body=given.message,
        is_markdown=given.extra("client::display", "contentType") == "text/markdown",
        priority=None if given.priority is None else _priority(given.priority),
        url=given.extra("client::notification", "click", "url"),
    )
    draft.list_link("Image", given.extra("client::notification", "bigImageUrl"))
    draft.files = await store_files(request, grant.tenant)
    if others := sorted(given.extras.keys() - _UNDERSTOOD_EXTRAS):
        draft.leave_out(f"the extras {', '.join(others)}")
    [event_id] = await publish(call.services, grant, draft)
    return JSONResponse(
        {
            "id": event_id,
            "appid": 1,
            "message": given.message,
            "title": draft.title,
            "priority": _UNSET_PRIORITY if given.priority is None else given.priority,
            **given.model_dump(mode="json", include={"extras"}, exclude_defaults=True),
            "date": moment(call.services.clock.now()).isoformat(),
        }
    )


async def _health(call: Call) -> Response:
    await call.require_health()
    return JSONResponse({"health": "green", "database": "green"})


async def _version(call: Call) -> Response:
    return JSONResponse({"version": version("tidings"), "commit": "", "buildDate": ""})


def _error_response(failure: Failure) -> Response:
    status, detail, _ = failure
    error = {"error": HTTPStatus(status).phrase, "errorCode": status, "errorDescription": detail}
    return JSONResponse(error, status)


PROTOCOL = Protocol(
    [
        ("POST", "/message", _create_message),
        ("GET HEAD", "/health", _health),
        ("GET", "/version", _version),
    ],
    _error_response,
)
