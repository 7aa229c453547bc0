"""The route for polling the feedback log."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from daemon.api.authorization import MayReadHistory
from daemon.api.lazy_route import LazyRoute
from daemon.api.openapi.declarations import raises
from daemon.api.services import WithServices
from daemon.api.views import LARGEST_PAGE, Limit
from daemon.feedback.view import FeedbackView
from daemon.model.errors import Gone, Unavailable
from daemon.store import Transaction
from daemon.store.installation import FEEDBACK_POLLED

router = APIRouter(prefix="/v1", tags=["feedback"], route_class=LazyRoute)

Cursor = Annotated[
    str,
    Query(
        pattern=r"^[0-9]{0,17}$",
        description="A `next_cursor` or an `id`. Without one, the oldest entry that is kept.",
    ),
]


class FeedbackPage(BaseModel):
    items: list[FeedbackView]
    next_cursor: str
    """Where to go on, also if there was nothing new."""
    has_more: bool


@router.get("/feedback", responses=raises(Gone))
async def list_feedback(
    grant: MayReadHistory, services: WithServices, after: Cursor = "", limit: Limit = 100
) -> FeedbackPage:
    """List what has become of the tenant's messages, oldest first and without a gap.

    It answers 410 if retention has deleted entries that follow the cursor.
    """
    cursor, limit = int(after or 0), min(limit, LARGEST_PAGE)
    tenant = None if grant.serves_all_tenants else grant.tenant

    def read(tx: Transaction) -> tuple[FeedbackPage, bool]:
        pruned = tx.feedback.pruned_up_to(tenant)
        if 0 < cursor < pruned:
            raise Gone("entries after it have been pruned; leave it out to start again", "after")
        found = tx.feedback.after(cursor, tenant, limit + 1)
        page = FeedbackPage(
            items=list(map(FeedbackView.of, found[:limit])),
            next_cursor=str(found[:limit][-1].id if found else max(cursor, pruned, 1)),
            has_more=len(found) > limit,
        )
        return page, tx.installation.has(FEEDBACK_POLLED)

    page, was_polled = await services.store.read(read)
    await services.store.sync()  # A power cut must not take back what was handed out.
    if not was_polled:
        with suppress(Unavailable):
            await services.store.write(lambda tx: tx.installation.setdefault(FEEDBACK_POLLED, ""))
    return page
