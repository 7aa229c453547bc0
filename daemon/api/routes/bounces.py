"""Routes for delivery status reports, and for the addresses that they have blocked."""

import asyncio
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from daemon.api.authorization import MayManagePeople, MayPublish
from daemon.api.bodies import BODY_SECONDS
from daemon.api.compat.mail_bounces import take_bounce
from daemon.api.compat.mail_reports import start_of
from daemon.api.lazy_route import LazyRoute
from daemon.api.openapi.declarations import takes_file
from daemon.api.problems import TooSlow
from daemon.api.services import WithServices
from daemon.api.views import LARGEST_PAGE, Limit, Page, split_page
from daemon.model.bounce import BounceResult
from daemon.model.clock import moment
from daemon.model.errors import NotFound
from daemon.model.mailbox import parse_mailbox
from daemon.queue.bounces import unblock

router = APIRouter(prefix="/v1/bounces", tags=["people"], route_class=LazyRoute)


class ReportTaken(BaseModel):
    result: BounceResult


class BlockedAddress(BaseModel):
    address: str
    since: datetime
    detail: str


@router.post("", openapi_extra=takes_file("message/rfc822"))
async def report_bounce(
    request: Request,
    grant: MayPublish,
    services: WithServices,
    to: Annotated[str, Query(description="The recipient on the report's envelope.")] = "",
) -> ReportTaken:
    """Take a delivery status report. Its signature names the delivery, in whichever tenant."""
    try:
        async with asyncio.timeout(BODY_SECONDS):
            raw = await start_of(request.stream())
    except (TimeoutError, ClientDisconnect):
        raise TooSlow(f"the body did not arrive within {BODY_SECONDS:.0f} s") from None
    return ReportTaken(result=await take_bounce(services, raw, [to]))


@router.get("")
async def list_blocked_addresses(
    grant: MayManagePeople, services: WithServices, before: str = "", limit: Limit = 50
) -> Page[BlockedAddress]:
    """List the addresses that get no mail because they have bounced, in alphabetical order."""
    limit = min(limit, LARGEST_PAGE)
    found = await services.store.read(
        lambda tx: tx.blocked_addresses.page(grant.tenant, before, limit + 1)
    )
    page, cursor = split_page(found, limit, lambda block: block.address)
    items = [
        BlockedAddress(address=b.address, since=moment(b.since), detail=b.detail) for b in page
    ]
    return Page(items=items, next_cursor=cursor)


@router.delete("/{address:path}", status_code=204)
async def unblock_address(address: str, grant: MayManagePeople, services: WithServices) -> None:
    """Let mail go to an address again. What it has missed can then be replayed."""
    try:
        plain = parse_mailbox(address).address
    except ValueError:
        plain = address  # A plugin's addresses need not be ones that the email channel takes.
    current = services.current
    if not await services.store.write(lambda tx: unblock(tx, current.setup, grant.tenant, plain)):
        raise NotFound("this address is not blocked")
