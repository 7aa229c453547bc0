"""Builds the OpenAPI document from the routers."""

import re
from collections.abc import Iterable
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from daemon.api.openapi.access import SECURITY_SCHEMES, access_of, add_access
from daemon.api.openapi.errors import add_errors
from daemon.api.openapi.event_form import add_event_form
from daemon.api.openapi.schemas import Schema, cleaned, readable_name, reference, without_null
from daemon.api.problems import Problem

_DESCRIPTION = """\
The native API of the Tidings notification daemon. The routes that speak other products' \
protocols, such as ntfy's, Gotify's and Healthchecks', are not in it.

Ids are strings. Times are ISO 8601, with an offset. A list ends where `next_cursor` is `null`. \
Every error is an RFC 9457 problem document. Only a request that is not valid HTTP, or whose \
headers are too large, gets a 400 in plain text before it reaches any route."""
_FASTAPI_ERRORS = ("HTTPValidationError", "ValidationError")
_FASTAPI_SUCCESS = "Successful Response"
_PARAMETERS = {
    "before": "The `next_cursor` of the previous page.",
    "after": "The `next_cursor` of the previous page.",
    "limit": "The most items to return. A page may be shorter.",
    "dry_run": "Only say what would happen.",
}
"""What the parameters with these names mean, unless their route says otherwise."""


def build_document(routers: Iterable[APIRouter]) -> dict[str, Any]:
    routes = [
        route
        for router in routers
        for route in router.routes
        if isinstance(route, APIRoute) and route.include_in_schema
    ]
    document = get_openapi(
        title="Tidings", version=version("tidings"), description=_DESCRIPTION, routes=routes
    )
    for route in routes:
        for method in route.methods or ():
            _complete(document["paths"][route.path_format][method.lower()], route)
    document["components"] = {
        "schemas": _schemas(document["components"]["schemas"]),
        "securitySchemes": SECURITY_SCHEMES,
    }
    add_event_form(document)
    return document


def _complete(operation: dict[str, Any], route: APIRoute) -> None:
    name, access = route.operation_id or route.name, access_of(route)
    operation["operationId"] = name
    operation["summary"] = route.summary or _summary(route.description, name)
    operation["description"] = f"{route.description}\n\n{access.in_words}".strip()
    for parameter in operation.get("parameters", ()):
        parameter["schema"] = without_null(cleaned(parameter["schema"]))
        if meaning := _PARAMETERS.get(parameter["name"]):
            parameter.setdefault("description", meaning)
    for status, reply in operation["responses"].items():
        if reply["description"] == _FASTAPI_SUCCESS:
            reply["description"] = HTTPStatus(int(status)).phrase
    for message in (operation.get("requestBody", {}), *operation["responses"].values()):
        for content in message.get("content", {}).values():
            content["schema"] = cleaned(content["schema"])
    add_access(operation, access)
    add_errors(operation, route)


def _summary(docstring: str, name: str) -> str:
    """Return the docstring's first sentence or, without one, the name in words."""
    sentence = re.split(r"\.(?:\s|$)", docstring, maxsplit=1)[0]
    return " ".join(sentence.split()) or name.replace("_", " ").capitalize()


def _schemas(of_routes: dict[str, Schema]) -> dict[str, Schema]:
    problem = Problem.model_json_schema(ref_template=reference("{model}")["$ref"])
    schemas = of_routes | problem.pop("$defs") | {Problem.__name__: problem}
    named = {readable_name(name): schemas[name] for name in schemas if name not in _FASTAPI_ERRORS}
    return {name: cleaned(named[name]) for name in sorted(named)}
