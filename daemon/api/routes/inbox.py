"""The inbox: for the person under `/v1/inbox`, and for their application under their id."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

from daemon.api.authentication import STREAM_PATH
from daemon.api.authorization import NamedRecipient, SignedIn, signed_in
from daemon.api.middleware import Shortcut
from daemon.api.services import Services, WithServices
from daemon.api.stream import CountStream
from daemon.api.views import (
    ActionView,
    AnswerView,
    AttachmentView,
    Limit,
    Page,
    SubjectView,
    moment,
    moment_if,
    parse_id,
)
from daemon.catalog.links import LinkForm
from daemon.inbox.listing import DEFAULT_PAGE, Item, StoredPage, read_page, render_page
from daemon.inbox.marking import mark_all_read
from daemon.model.access import TokenKind
from daemon.model.computing import compute
from daemon.model.errors import NotFound
from daemon.model.event import Priority
from daemon.model.inbox import InboxCounts
from daemon.model.recipient import Recipient
from daemon.store import Transaction

router = APIRouter(tags=["inbox"])

TICKET_SECONDS = 60


class Links(BaseModel):
    web: str | None
    email: str | None
    mobile: str | None


class ActorView(BaseModel):
    id: str
    name: str


class InboxItem(BaseModel):
    id: str
    event_id: str
    type: str | None
    title: str
    title_is_derived: bool
    body: str
    body_html: str
    language: str
    priority: Priority
    links: Links
    actor: ActorView | None
    subject: SubjectView | None
    payload: dict[str, Any]
    payload_version: int | None
    open: bool
    can_acknowledge: bool
    attachments: list[AttachmentView]
    actions: list[ActionView]
    question: AnswerView | None
    question_status: str | None
    """How the question has ended, in the person's language."""
    read_at: datetime | None
    created_at: datetime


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


class Ticket(BaseModel):
    ticket: str
    expires_in: int


def _item(item: Item, page: StoredPage, services: Services) -> InboxItem:
    row, event, event_text, links, actions, question, question_status = item
    is_asking = question is not None and question.is_open
    files = AttachmentView.all_of(
        event,
        services.current.renderer,
        services.clock.now(),
        is_stored=event.id in page.with_files,
    )
    actor_name = page.render_data.actor_names.get(event.actor or "")
    return InboxItem(
        id=str(row.id),
        event_id=str(event.id),
        type=event.type,
        title=event_text.title,
        title_is_derived=event_text.title_is_derived,
        body=event_text.body.plain,
        body_html=event_text.body.html,
        language=event_text.language,
        priority=event.priority,
        links=Links(
            web=links[LinkForm.RELATIVE], email=links[LinkForm.ABSOLUTE], mobile=links[LinkForm.APP]
        ),
        actor=ActorView(id=event.actor, name=actor_name) if event.actor and actor_name else None,
        subject=SubjectView.of(event.subject),
        payload=dict(event.payload),
        payload_version=event.payload_version,
        open=row.open,
        can_acknowledge=event.wants_acknowledgement
        and event.acknowledged_at is None
        and not is_asking,
        attachments=files,
        actions=list(map(ActionView.of, actions)),
        question=question and AnswerView.of(question),
        question_status=question_status or None,
        read_at=moment_if(row.read_at),
        created_at=moment(row.created_at),
    )


async def _list(person: Recipient, services: Services, before: str | None, limit: int) -> InboxPage:
    page = await services.store.read(lambda tx: read_page(tx, person, before, limit))

    def render() -> InboxPage:
        rendered, next_cursor = render_page(
            page, person, services.current.renderer, services.clock.now()
        )
        items = [_item(item, page, services) for item in rendered]
        return InboxPage(items=items, next_cursor=next_cursor, **page.counts._asdict())

    return await compute(render)


def _add_routes(prefix: str, owner: Any) -> None:
    """Add the four inbox routes under `prefix`; the dependency `owner` gives the recipient."""
    Owner = Annotated[Recipient, Depends(owner)]

    @router.get(prefix)
    async def list_inbox(
        person: Owner,
        services: WithServices,
        before: str | None = None,
        limit: Limit = DEFAULT_PAGE,
    ) -> InboxPage:
        """List the inbox, newest first, 100 at most. A malformed cursor starts from the top."""
        return await _list(person, services, before, limit)

    @router.get(f"{prefix}/count")
    async def count(person: Owner, services: WithServices) -> Counts:
        return Counts.of(
            await services.store.read(lambda tx: tx.inbox.counts(person.tenant, person.id))
        )

    @router.post(f"{prefix}/read-all")
    async def read_all(person: Owner, services: WithServices) -> Counts:
        await mark_all_read(services.store, person, services.clock.now())
        return await count(person, services)

    @router.post(prefix + "/{row_id}/read")
    async def read_one(row_id: str, person: Owner, services: WithServices) -> Counts:
        def work(tx: Transaction) -> InboxCounts:
            if not tx.inbox.mark_read(
                person.tenant, person.id, parse_id(row_id) or 0, services.clock.now()
            ):
                raise NotFound("there is no such row in this inbox")
            return tx.inbox.counts(person.tenant, person.id)

        return Counts.of(await services.store.write(work))


async def _signed_in_recipient(person: SignedIn) -> Recipient:
    return person.recipient


async def _named(person: NamedRecipient) -> Recipient:
    return person


_add_routes("/v1/inbox", _signed_in_recipient)
_add_routes("/v1/recipients/{recipient_id}/inbox", _named)


@router.post("/v1/inbox/ticket", status_code=201)
async def issue_ticket(person: SignedIn, services: WithServices) -> Ticket:
    """Create a ticket for `/v1/inbox/stream?ticket=…`: `EventSource` cannot send a header."""
    tenant, name, now = person.recipient.tenant, person.recipient.id, services.clock.now()
    session = str(person.session_id or "")
    ticket = await services.store.write(
        lambda tx: tx.access_tokens.issue(
            TokenKind.TICKET, tenant, name, now, TICKET_SECONDS, session
        )
    )
    return Ticket(ticket=ticket, expires_in=TICKET_SECONDS)


@router.get(STREAM_PATH, response_class=CountStream, status_code=200)
async def stream(person: SignedIn, services: WithServices) -> CountStream:
    """Stream `notifications.unread` as server-sent events, at once and after every change."""
    raise AssertionError("served by SHORTCUTS")


async def _stream(request: Request, services: Services) -> CountStream:
    return CountStream(await signed_in(request), services)


SHORTCUTS: dict[tuple[str, str], Shortcut] = {("GET", STREAM_PATH): _stream}
"""Routes that the middleware serves itself: FastAPI's layers would cost memory for each stream."""
