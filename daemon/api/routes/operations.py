"""Health, status, metrics, the record of actions, reload and backup."""

from collections.abc import AsyncIterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from daemon.api.audit import WithAuditNote
from daemon.api.authorization import MayAdminister, MayReadMetrics
from daemon.api.bodies import BulkRoute
from daemon.api.lazy_route import LazyRoute
from daemon.api.openapi.declarations import returns_file, returns_text
from daemon.api.problems import problem
from daemon.api.services import WithServices
from daemon.api.views import LARGEST_PAGE, Id, Limit, Page, parse_id, split_page
from daemon.model.errors import Unavailable
from daemon.model.text import counted
from daemon.ops.activity import LastDay, last_day
from daemon.ops.backlog import Backlog, find_backlogs
from daemon.ops.outline import Outline
from daemon.ops.review import Review, review
from daemon.ops.status import FullStatus, ReloadStatus, Stats

router = APIRouter(tags=["operations"], route_class=BulkRoute)
health = APIRouter(tags=["operations"], route_class=LazyRoute)


class Health(BaseModel):
    status: str = "ok"


@health.get("/healthz")
@health.head("/healthz", include_in_schema=False)
async def check_health(services: WithServices) -> Health:
    """Check the daemon's health. 503 while events cannot be accepted or a background job fails."""
    if troubles := await services.status.check(with_causes=False):
        raise Unavailable(
            f"the daemon is not well, and `tidings status` says more: {'; '.join(troubles)}"
        )
    if not services.publisher.is_open:
        raise Unavailable("the daemon is shutting down")
    return Health()


@router.get("/v1/stats")
async def show_stats(grant: MayAdminister, services: WithServices) -> Stats:
    """Return the counts of the queue and of each channel."""
    return await services.status.stats()


@router.get("/v1/status")
async def show_status(grant: MayAdminister, services: WithServices) -> FullStatus:
    """Return the daemon's health and state, as `tidings status` shows them."""
    return await services.status.full()


@router.get("/v1/activity")
async def show_activity(
    grant: MayAdminister, services: WithServices, channel: str | None = None
) -> LastDay:
    """Count what was sent, failed and waited in each half hour of the last day, oldest first."""
    now = services.clock.now()
    return await services.store.read(lambda tx: last_day(tx, channel or None, now))


class AuditView(BaseModel):
    id: Id
    at: datetime
    by: str
    """The name of a key, or `(control socket)`."""
    via: str
    tenant: str | None
    action: str
    target: str | None
    detail: str


@router.get("/v1/audit")
async def list_actions(
    grant: MayAdminister, services: WithServices, before: str | None = None, limit: Limit = 50
) -> Page[AuditView]:
    """List what operators have done, newest first."""
    limit, tenant = min(limit, LARGEST_PAGE), grant.history.tenant
    found = await services.store.read(
        lambda tx: tx.audit_log.newest(tenant, parse_id(before), limit + 1)
    )
    page, cursor = split_page(found, limit, lambda entry: entry.id)
    items = [
        AuditView.model_validate(
            entry._asdict()
            | {"at": entry.created_at, "by": entry.actor}
            | {"target": ": ".join(filter(None, [entry.target, entry.recipient])) or None}
        )
        for entry in page
    ]
    return Page(items=items, next_cursor=cursor)


@router.get(
    "/metrics", response_class=Response, responses=returns_text("text/plain", "The metrics.")
)
async def show_metrics(grant: MayReadMetrics, services: WithServices) -> Response:
    """Return the metrics in Prometheus's text format."""
    status, streams = await services.status.full(), len(services.live_counts)
    text = services.metrics.exposition(status, services.status.failing(), streams)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class Reloaded(ReloadStatus):
    backlog: list[Backlog]


@router.post("/v1/reload", response_model=Reloaded, operation_id="reload_config")
async def reload(
    grant: MayAdminister, services: WithServices, note: WithAuditNote, dry_run: bool = False
) -> Reloaded | Response:
    """Reload the config.

    200 once the new settings are in force; 422 with the problems, and nothing has changed.
    With `dry_run` it only says what it would remove and warn of.
    """
    if not services.publisher.is_open:
        raise Unavailable("the daemon is shutting down")
    note.is_dry_run = dry_run
    result = await (services.reloader.dry_run() if dry_run else services.reloader.reload())
    if result.problems:
        status = 503 if result.waits_for_store else 422
        return problem(status, "\n".join(result.problems), problems=result.problems)
    note.detail = f"{len(result.removed)} removed, {counted(len(result.warnings), 'warning')}"
    backlog = await find_backlogs(services.store, services.current.setup, services.dispatchers)
    return Reloaded.of(result, backlog=backlog)


@router.post("/v1/review")
async def review_config(outline: Outline, grant: MayAdminister, services: WithServices) -> Review:
    """Compare the outline of a config with what is running. `tidings check` makes one."""
    running = services.current.setup
    return await services.store.read(lambda tx: review(tx, running, outline), is_long=True)


async def _archive(grant: MayAdminister, services: WithServices) -> AsyncIterator[Path]:
    async with services.backups.archive() as path:
        yield path


@router.post(
    "/v1/backup",
    response_class=FileResponse,
    responses=returns_file("application/gzip", "The backup."),
)
async def download_backup(archive: Annotated[Path, Depends(_archive)]) -> FileResponse:
    """Download a `.tar.gz` of the state, for `tidings restore`. It holds the keys."""
    return FileResponse(archive, media_type="application/gzip", filename="tidings-backup.tar.gz")
