"""Builds the ASGI application from the routes and the middleware."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import anyio
from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp

from daemon.api.authentication import Authenticator
from daemon.api.middleware import OPENAPI_PATH, RequestMiddleware
from daemon.api.problems import handle_error
from daemon.api.routes import (
    alerts,
    answers,
    bounces,
    cancelling,
    channels,
    dead_letters,
    devices,
    explaining,
    feedback,
    groups,
    history,
    inbox,
    keys,
    me,
    mutes,
    my_channels,
    operations,
    people_files,
    publishing,
    recipients,
    sessions,
    subjects,
    tenants,
    types,
    upsert,
)
from daemon.api.services import Services
from daemon.model.errors import Refusal

_ROUTERS = (
    publishing.router,
    cancelling.router,
    answers.router,
    history.router,
    explaining.router,
    feedback.router,
    dead_letters.router,
    alerts.router,
    mutes.router,
    recipients.router,
    upsert.router,
    people_files.router,
    groups.router,
    devices.router,
    bounces.router,
    sessions.router,
    subjects.router,
    tenants.router,
    types.router,
    inbox.router,
    me.router,
    my_channels.router,
    channels.router,
    keys.router,
    operations.router,
)


def build_application(services: Services, pages: Iterable[APIRouter]) -> ASGIApp:
    # That also leaves out its two pages of documentation, which load scripts from other hosts.
    api = FastAPI(openapi_url=None, redirect_slashes=False)
    api.add_route(OPENAPI_PATH, _describe_api)
    api.state.services = services
    api.state.authenticator = authenticator = Authenticator(services)
    for kind in (Refusal, RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, handle_error)
    for router in (*_ROUTERS, operations.health, *pages):
        # Not `include_router`, which builds every route a second time and so takes megabytes.
        api.routes.extend(router.routes)
    return RequestMiddleware(api, services, authenticator, publishing.SHORTCUTS | inbox.SHORTCUTS)


async def _describe_api(request: Request) -> Response:
    # On a thread, since the first time takes a second.
    return await anyio.to_thread.run_sync(lambda: JSONResponse(openapi_document()))


@cache
def openapi_document() -> dict[str, Any]:
    # Imported here, so that a daemon that is never asked does not load it.
    from daemon.api.openapi.document import build_document

    return build_document((*_ROUTERS, operations.health))
