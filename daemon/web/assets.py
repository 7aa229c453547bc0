"""Scripts, styles, icons and words. They are the same for everyone, and need no credential."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from starlette.staticfiles import StaticFiles

from daemon.api.lazy_route import LazyRoute
from daemon.catalog.languages import own_languages_among
from daemon.web.page_context import GET_OR_HEAD, POLICY, page_words

router = APIRouter(route_class=LazyRoute)

_files = StaticFiles(packages=[("daemon.web", "static")])
# Kept, but checked each time: after an upgrade no browser mixes old modules with new.
ASSET_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
}
# The widget's loader comes from the browser's cache while the daemon is down, and keeps trying.
_LOADER_CACHING = "max-age=3600, stale-while-revalidate=2592000, stale-if-error=2592000"
# It then asks under a new folder each time, since a browser remembers a module that failed.
_RETRY_FOLDER = re.compile(r"^retry-\d+/")


@router.api_route("/app/static/{path:path}", methods=GET_OR_HEAD)
async def send_file(path: str, request: Request) -> Response:
    response = await _files.get_response(_RETRY_FOLDER.sub("", path), request.scope)
    response.headers.update(ASSET_HEADERS)
    return response


@router.get("/app/service-worker.js")
async def send_service_worker(request: Request) -> Response:
    """Serve the worker from `/app/`, since its scope is the folder that it is served from."""
    return await send_file("app/service-worker.js", request)


@router.api_route("/app/widget.js", methods=GET_OR_HEAD)
async def send_widget(request: Request) -> Response:
    response = await send_file("widget/loader.js", request)
    response.headers["Cache-Control"] = _LOADER_CACHING
    return response


@router.get("/app/words/{language}")
async def send_words(language: str) -> Response:
    """Return the widget's phrases. Our own pages have theirs inline."""
    words = page_words(*own_languages_among([language[:35].lower()]))
    return JSONResponse({"language": words.language, "table": words.table}, headers=ASSET_HEADERS)
