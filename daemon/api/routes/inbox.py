"""The inbox: for the person under `/v1/inbox`, and for their application under their id."""

from typing import Annotated, Any, Self

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field, model_validator

from daemon.api.authentication import STREAM_PATH
from daemon.api.authorization import NamedRecipient, SignedIn, signed_in
from daemon.api.bodies import JsonRoute
from daemon.api.inbox_views import InboxItem, item_view
from daemon.api.middleware import Shortcut
from daemon.api.openapi.declarations import returns_text
from daemon.api.services import Services, WithServices
from daemon.api.stream import CountStream
from daemon.api.views import (
    Limit,
    Page,
    parse_id,
    parse_ids,
)
from daemon.inbox import marking
from daemon.inbox.indexing import wait_for_index
from daemon.inbox.listing import DEFAULT_PAGE, is_large, read_page, render_page
from daemon.model.access import TokenKind
from daemon.model.computing import compute
from daemon.model.errors import NotFound
from daemon.model.inbox import InboxCounts, InboxFilter
from daemon.model.recipient import Recipient
from daemon.model.search import terms_of
from daemon.routing import submission

router = APIRouter(tags=["inbox"], route_class=JsonRoute)

TICKET_SECONDS = 60
LONGEST_SEARCH = 200
RowIds = Annotated[list[str], Field(max_length=1000, fail_fast=True)]


class Counts(BaseModel):
    count: int
    unread: int
    open: int

    @classmethod
    def of(cls, counts: InboxCounts) -> "Counts":
        return cls(count=counts.unread, unread=counts.unread, open=counts.open)


class InboxPage(Page[InboxItem]):
    unread: int
    open: int
    needs_action: int
    """Counted up to 1,000."""


class Archived(Counts):
    archived: int
    undo: str
    """For `/unarchive`."""


class Unarchived(Counts):
    unarchived: int


class ToArchive(submission.Request):
    ids: RowIds | None = None
    all_read: bool = False
    """All that are read, but for those that need action."""

    @model_validator(mode="after")
    def _is_one_of_them(self) -> Self:
        if (self.ids is not None) == self.all_read:
            raise ValueError('give either ids or "all_read": true')
        return self


class ToUnarchive(submission.Request):
    ids: RowIds | None = None
    undo: str | None = None

    @model_validator(mode="after")
    def _is_one_of_them(self) -> Self:
        if (self.ids is None) == (self.undo is None):
            raise ValueError("give either ids or undo")
        return self


class Ticket(BaseModel):
    ticket: str
    expires_in: int


async def _list(
    person: Recipient, services: Services, wanted: InboxFilter, before: str | None, limit: int
) -> InboxPage:
    now = services.clock.now()
    if wanted.terms and not before:
        await wait_for_index(services.store, person, now)
    is_long = wanted.may_scan and await services.store.read(lambda tx: is_large(tx, wanted, now))
    page = await services.store.read(
        lambda tx: read_page(tx, wanted, before, limit, now), is_long=is_long
    )

    def render() -> InboxPage:
        rendered, next_cursor = render_page(page, person, services.current.renderer, now)
        return InboxPage(
            items=[item_view(item, page, services) for item in rendered],
            next_cursor=next_cursor,
            needs_action=page.needs_action,
            **page.counts._asdict(),
        )

    return await compute(render)


async def _counts(person: Recipient, services: Services) -> Counts:
    return Counts.of(
        await services.store.read(lambda tx: tx.inbox.counts(person.tenant, person.id))
    )


async def _own_row(person: Recipient, services: Services, row_id: str) -> list[int]:
    number = parse_id(row_id) or 0
    if not await services.store.read(lambda tx: tx.inbox.has_row(person.tenant, person.id, number)):
        raise NotFound("there is no such row in this inbox")
    return [number]


async def _mark(person: Recipient, services: Services, row_id: str, at: float | None) -> Counts:
    rows = await _own_row(person, services, row_id)
    await services.store.write(lambda tx: tx.inbox.mark(person.tenant, person.id, rows, at))
    return await _counts(person, services)


async def _archive(person: Recipient, services: Services, rows: list[int]) -> Archived:
    moved, batch = await marking.archive(services.store, person, rows)
    return Archived(**dict(await _counts(person, services)), archived=moved, undo=str(batch))


async def _unarchive(person: Recipient, services: Services, rows: list[int]) -> Unarchived:
    moved = await marking.unarchive(services.store, person, rows)
    return Unarchived(**dict(await _counts(person, services)), unarchived=moved)


def _add_routes(prefix: str, owner: Any, inbox: str) -> None:
    """Add the inbox routes under `prefix`; the dependency `owner` gives the recipient.

    `inbox` is what their operation ids call it.
    """
    Owner = Annotated[Recipient, Depends(owner)]

    @router.get(prefix, operation_id=f"list_{inbox}")
    async def list_inbox(
        person: Owner,
        services: WithServices,
        before: str | None = None,
        limit: Limit = DEFAULT_PAGE,
        q: Annotated[str | None, Query(max_length=LONGEST_SEARCH)] = None,
        type: str | None = None,
        unread: bool | None = None,
        needs_action: bool | None = None,
        archived: bool = False,
    ) -> InboxPage:
        """List the inbox, newest first, 100 at most. A malformed cursor starts from the top.

        `q` finds the items whose title and text have all its words, ignoring case and accents.
        """
        wanted = InboxFilter(
            person.tenant, person.id, terms_of(q), type or None, unread, needs_action, archived
        )
        return await _list(person, services, wanted, before, limit)

    @router.get(f"{prefix}/count", operation_id=f"count_{inbox}")
    async def count(person: Owner, services: WithServices) -> Counts:
        """Count the unread and the open items."""
        return await _counts(person, services)

    @router.post(f"{prefix}/read-all", operation_id=f"mark_{inbox}_read")
    async def read_all(person: Owner, services: WithServices) -> Counts:
        """Mark every item as read."""
        await marking.mark_all_read(services.store, person, services.clock.now())
        return await _counts(person, services)

    @router.post(prefix + "/{row_id}/read", operation_id=f"mark_{inbox}_item_read")
    async def read_one(row_id: str, person: Owner, services: WithServices) -> Counts:
        """Mark an item as read."""
        return await _mark(person, services, row_id, services.clock.now())

    @router.post(prefix + "/{row_id}/unread", operation_id=f"mark_{inbox}_item_unread")
    async def unread_one(row_id: str, person: Owner, services: WithServices) -> Counts:
        """Mark an item as unread."""
        return await _mark(person, services, row_id, None)


def _add_archive_routes(prefix: str, owner: Any, inbox: str) -> None:
    Owner = Annotated[Recipient, Depends(owner)]

    @router.post(prefix + "/{row_id}/archive", operation_id=f"archive_{inbox}_item")
    async def archive_one(row_id: str, person: Owner, services: WithServices) -> Archived:
        """Archive an item."""
        return await _archive(person, services, await _own_row(person, services, row_id))

    @router.post(prefix + "/{row_id}/unarchive", operation_id=f"unarchive_{inbox}_item")
    async def unarchive_one(row_id: str, person: Owner, services: WithServices) -> Unarchived:
        """Take an item out of the archive."""
        return await _unarchive(person, services, await _own_row(person, services, row_id))

    @router.post(f"{prefix}/archive", operation_id=f"archive_{inbox}_items")
    async def archive_many(given: ToArchive, person: Owner, services: WithServices) -> Archived:
        """Archive items. They leave the list and its counts, and keep their read state."""
        rows, now = parse_ids(given.ids or ()), services.clock.now()
        if given.all_read:
            rows = await services.store.read(
                lambda tx: tx.inbox_pages.dealt_with(person.tenant, person.id, now), is_long=True
            )
        return await _archive(person, services, rows)

    @router.post(f"{prefix}/unarchive", operation_id=f"unarchive_{inbox}_items")
    async def unarchive_many(
        given: ToUnarchive, person: Owner, services: WithServices
    ) -> Unarchived:
        """Take items out of the archive: by their ids, or all that one request put there."""
        rows = parse_ids(given.ids or ())
        if batch := parse_id(given.undo):
            rows = await services.store.read(
                lambda tx: tx.inbox.archived_in(person.tenant, person.id, batch)
            )
        return await _unarchive(person, services, rows)


async def _signed_in_recipient(person: SignedIn) -> Recipient:
    return person.recipient


async def _named(person: NamedRecipient) -> Recipient:
    return person


for _add in (_add_routes, _add_archive_routes):
    _add("/v1/inbox", _signed_in_recipient, "inbox")
    _add("/v1/recipients/{recipient_id}/inbox", _named, "recipient_inbox")


@router.post("/v1/inbox/ticket", status_code=201)
async def issue_stream_ticket(person: SignedIn, services: WithServices) -> Ticket:
    """Create a ticket for `/v1/inbox/stream?ticket=…`: `EventSource` cannot send a header."""
    tenant, name, now = person.recipient.tenant, person.recipient.id, services.clock.now()
    session = str(person.session_id or "")
    ticket = await services.store.write(
        lambda tx: tx.access_tokens.issue(
            TokenKind.TICKET, tenant, name, now, TICKET_SECONDS, session
        )
    )
    return Ticket(ticket=ticket, expires_in=TICKET_SECONDS)


@router.get(
    STREAM_PATH,
    response_class=Response,
    responses=returns_text(
        "text/event-stream", 'Server-sent events, whose data is the unread count: `{"count": 3}`.'
    ),
)
async def stream_inbox(person: SignedIn, services: WithServices) -> CountStream:
    """Stream `notifications.unread` at once, and it or `notifications.changed` on each change."""
    raise AssertionError("served by SHORTCUTS")


async def _stream(request: Request, services: Services) -> CountStream:
    return CountStream(await signed_in(request), services)


SHORTCUTS: dict[tuple[str, str], Shortcut] = {("GET", STREAM_PATH): _stream}
"""Routes that the middleware serves itself: FastAPI's layers would cost memory for each stream."""
