"""Serves an event's files. The signed link is the only credential."""

from urllib.parse import quote

from fastapi import APIRouter, Response
from starlette.responses import StreamingResponse

from daemon.api.lazy_route import LazyRoute
from daemon.attachments.metadata import UNKNOWN_TYPE
from daemon.catalog.file_links import FILES_PATH, FileCode
from daemon.model.file import File
from daemon.model.recipient import Tenant
from daemon.store import Transaction
from daemon.web.page_context import GET_OR_HEAD, PageContext, WithPageContext

router = APIRouter(route_class=LazyRoute)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex",
}
_LONGEST_CACHING = 3600


@router.api_route(FILES_PATH + "/{signed}/{name:path}", methods=GET_OR_HEAD)
async def download(signed: str, context: WithPageContext) -> Response:
    services = context.services
    if (code := services.current.renderer.links.files.verify(signed)) is None:
        return context.page("no_such_link.html", context.locale_for_anonymous(), 404)
    if (seconds_left := code.expires_at - services.clock.now()) <= 0:
        return await _gone(context, code, 410, "link_expired")
    file = await services.store.read(lambda tx: _find(tx, code))
    if file is None or not await services.store.file_contents.is_whole(file):
        return await _gone(context, code, 404, "file_gone")
    headers = _HEADERS | {
        # Whatever the sender says it is, only what is seen to be a plain image is shown.
        "Content-Type": file.image_type or UNKNOWN_TYPE,
        "Content-Disposition": _disposition(file),
        "Content-Length": str(file.size),
        "Cache-Control": f"private, max-age={int(min(seconds_left, _LONGEST_CACHING))}",
    }
    if context.request.method == "HEAD":
        return Response(headers=headers)
    return StreamingResponse(services.store.file_contents.read(file), headers=headers)


async def _gone(context: PageContext, code: FileCode, status: int, cause: str) -> Response:
    def tenant_of_event(tx: Transaction) -> Tenant | None:
        event = tx.events.get_many([code.event_id]).get(code.event_id)
        return tx.tenants.get(event.tenant) if event else None

    locale = context.locale_for_anonymous(await context.services.store.read(tenant_of_event))
    return context.page("file_gone.html", locale, status, cause=cause)


def _find(tx: Transaction, code: FileCode) -> File | None:
    if not tx.files.events_with_files([code.event_id]):
        return None
    files = tx.events.to_show([code.event_id])[code.event_id].attachments
    return files[code.number] if code.number < len(files) else None


def _disposition(file: File) -> str:
    plain = "".join(c if c.isascii() and (c.isalnum() or c in " .-_") else "_" for c in file.name)
    kind = "inline" if file.image_type else "attachment"
    return f"{kind}; filename=\"{plain}\"; filename*=UTF-8''{quote(file.name, safe='')}"
