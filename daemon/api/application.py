"""Builds the ASGI application from the routes and the middleware."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from daemon.api.authentication import Authenticator
from daemon.api.middleware import RequestMiddleware
from daemon.api.problems import MEDIA_TYPE, Problem, handle_error
from daemon.api.routes import (
    alerts,
    answers,
    cancelling,
    channels,
    dead_letters,
    devices,
    explaining,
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
    dead_letters.router,
    alerts.router,
    mutes.router,
    recipients.router,
    upsert.router,
    people_files.router,
    groups.router,
    devices.router,
    sessions.router,
    subjects.router,
    types.router,
    inbox.router,
    me.router,
    my_channels.router,
    channels.router,
    keys.router,
    operations.router,
)
_PROBLEM: dict[str, Any] = {"model": Problem, "content": {MEDIA_TYPE: {}}}


def build_application(services: Services, pages: Iterable[APIRouter]) -> ASGIApp:
    # The two pages of documentation would load scripts from other hosts.
    api = FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False)
    api.openapi = _openapi  # type: ignore[method-assign]
    api.state.services = services
    api.state.authenticator = authenticator = Authenticator(services)
    for kind in (Refusal, RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(kind, handle_error)
    for router in (*_ROUTERS, operations.health, *pages):
        # Not `include_router`, which builds every route a second time and so takes megabytes.
        api.routes.extend(router.routes)
    return RequestMiddleware(api, services, authenticator, publishing.SHORTCUTS | inbox.SHORTCUTS)


@cache
def _openapi() -> dict[str, Any]:
    api = FastAPI(
        title="Tidings", version=version("tidings"), responses={"4XX": _PROBLEM, "503": _PROBLEM}
    )
    # The middleware does the checking; this only says so.
    documented_bearer = Depends(HTTPBearer(auto_error=False))
    for router in _ROUTERS:
        api.include_router(router, dependencies=[documented_bearer])
    api.include_router(operations.health)
    return api.openapi()
