"""Describes the errors of an operation: the common ones by rule, and those that it declares."""

from http import HTTPStatus
from typing import Any

from fastapi.routing import APIRoute

from daemon.api.openapi.schemas import reference
from daemon.api.problems import MEDIA_TYPE, Problem

_MEANINGS = {
    401: "There is no valid token.",
    403: "The caller's role, tenant or limits forbid it, or the config file owns what it changes.",
    404: "There is no such thing in the caller's tenant.",
    408: "The body came too slowly.",
    409: "It conflicts with what has happened before; `detail` says how.",
    413: "The body, or a file in it, is too large.",
    422: "Bad input. `field` names what is wrong.",
    429: "The caller is over its rate.",
    500: "A fault in the daemon. Its log has the cause.",
    503: "It may work later: the database, a disk or a channel fails, or the daemon is stopping.",
}
_RETRY_AFTER = {
    "Retry-After": {
        "description": "Seconds to wait before trying again.",
        "required": True,
        "schema": {"type": "integer", "minimum": 0},
    }
}
_CHALLENGE = {"WWW-Authenticate": {"required": True, "schema": {"type": "string"}}}
_HEADERS = {401: _CHALLENGE, 429: _RETRY_AFTER, 503: _RETRY_AFTER}


def statuses_of(route: APIRoute, operation: dict[str, Any]) -> list[int]:
    """Return the error statuses of an operation whose security and parameters are complete."""
    statuses = {500, 503, *(int(status) for status in route.responses if int(status) >= 400)}
    if operation["security"]:
        statuses |= {401, 403}
    if "requestBody" in operation:
        statuses |= {408, 413, 422}
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "path":
            statuses.add(404)
        if not _takes_any_text(parameter):
            statuses.add(422)
    return sorted(statuses)


def add_errors(operation: dict[str, Any], route: APIRoute) -> None:
    """Replace FastAPI's error replies, which are not those that the daemon gives."""
    successes = {code: reply for code, reply in operation["responses"].items() if int(code) < 400}
    operation["responses"] = successes | {
        str(status): _reply(status) for status in statuses_of(route, operation)
    }


def _takes_any_text(parameter: dict[str, Any]) -> bool:
    schema = parameter["schema"]
    is_free = schema.get("type") == "string" and schema.keys() <= {"type", "default", "description"}
    return is_free and (parameter["in"] == "path" or not parameter["required"])


def _reply(status: int) -> dict[str, Any]:
    reply = {
        "description": _MEANINGS.get(status, HTTPStatus(status).phrase),
        "content": {MEDIA_TYPE: {"schema": reference(Problem.__name__)}},
    }
    return reply | ({"headers": _HEADERS[status]} if status in _HEADERS else {})
