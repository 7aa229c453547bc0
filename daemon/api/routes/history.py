"""Routes for the history of events: all of them, one, and what they had for one person."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from daemon.api.authorization import Grant, MayPublish, MayReadHistory, NamedRecipient
from daemon.api.delivery_views import DeliveryView, DeliveryViewer, TextView
from daemon.api.event_filters import EventQuery, named_in
from daemon.api.lazy_route import LazyRoute
from daemon.api.services import Services, WithServices
from daemon.api.views import (
    LARGEST_PAGE,
    EventView,
    Id,
    Limit,
    Page,
    SearchText,
    StepView,
    parse_id,
    split_page,
)
from daemon.model.clock import moment
from daemon.model.delivery import OWN_TEXT, Delivery, SentText, Status
from daemon.model.errors import Invalid, NotFound
from daemon.model.event import Event
from daemon.model.recipient import Recipient
from daemon.model.text import cut_middle
from daemon.people.search import addressee
from daemon.routing.why_not import why_not_for
from daemon.store import Transaction
from daemon.store.events import NotedEvent
from daemon.store.history import EventFilter

router = APIRouter(prefix="/v1", tags=["events"], route_class=LazyRoute)

DELIVERIES_SHOWN = 10_000
_PERSON_PAGE = 100
_DELIVERIES_A_PERSON = 100
_LONGEST_TITLE = 200


class EventWithDeliveries(EventView):
    expanding: bool
    escalation: list[StepView]
    deliveries: list[DeliveryView]
    deliveries_next_cursor: str | None
    texts: list[TextView]


class DeliveryPage(Page[DeliveryView]):
    texts: list[TextView]
    """What these deliveries sent, each text once."""


class PersonEvent(BaseModel):
    event_id: Id
    created_at: datetime
    type: str | None
    title: str
    sensitive: bool
    recipient: str
    deliveries: list[DeliveryView]
    why_not: list[str]
    """Why they have no delivery, if so, going by today's routes and groups."""


class EventPageQuery(EventQuery):
    before: str | None = None
    limit: int = Field(50, ge=1)


@router.get("/events")
async def list_events(
    grant: MayPublish, services: WithServices, query: Annotated[EventPageQuery, Query()]
) -> Page[EventView]:
    """List events, newest first."""
    limit = min(query.limit, LARGEST_PAGE)

    def read(tx: Transaction) -> Page[EventView]:
        found = tx.history.events(query.within(tx, grant), parse_id(query.before), limit + 1)
        page, cursor = split_page(found, tx.events.fitting(found[:limit]), str)
        items = [EventView(**_fields(tx, grant, services, each)) for each in tx.events.noted(page)]
        return Page(items=items, next_cursor=cursor)

    # A filter may have to pass over all of history.
    return await services.store.read(read, is_long=not query.is_empty)


@router.get("/events/{event_id}")
async def show_event(
    event_id: str, grant: MayPublish, services: WithServices, limit: Limit = DELIVERIES_SHOWN
) -> EventWithDeliveries:
    """Return an event with its first `limit` deliveries and their attempts."""
    viewer = DeliveryViewer(services, with_content=grant.sees_content)

    def read(tx: Transaction) -> EventWithDeliveries:
        event = (noted := _find(tx, grant, event_id)).event
        found = tx.history.deliveries(event.id, 0, min(limit, DELIVERIES_SHOWN))
        deliveries = _delivery_page(tx, grant, viewer, event, *found)
        return EventWithDeliveries(
            **_fields(tx, grant, services, noted),
            expanding=tx.expansions.is_running(event.id),
            escalation=[
                StepView.of(step, with_content=grant.sees_content)
                for step in tx.escalations.of_event(event.id)
            ],
            deliveries=deliveries.items,
            deliveries_next_cursor=deliveries.next_cursor,
            texts=deliveries.texts,
        )

    return await services.store.read(read)


@router.get("/events/{event_id}/deliveries")
async def list_deliveries(
    event_id: str,
    grant: MayPublish,
    services: WithServices,
    after: str | None = None,
    limit: Limit = 1000,
    recipient: SearchText = None,
    status: Status | None = None,
) -> DeliveryPage:
    """List an event's deliveries, oldest first. `recipient` is an id, a name or an address."""
    limit = min(limit, DELIVERIES_SHOWN)
    viewer = DeliveryViewer(services, with_content=grant.sees_content)

    def read(tx: Transaction) -> DeliveryPage:
        event = _find(tx, grant, event_id).event
        whose = named_in(tx, grant._replace(tenant=event.tenant, sees_all_tenants=False), recipient)
        found = tx.history.deliveries(event.id, parse_id(after) or 0, limit, whose, status)
        page = _delivery_page(tx, grant, viewer, event, *found)
        page.items = [each for each in page.items if status in (None, each.status)]
        return page

    return await services.store.read(read, is_long=bool(recipient))


@router.get("/events/{event_id}/recipients/{recipient}", operation_id="show_event_for_recipient")
async def show_for_person(
    event_id: str, recipient: str, grant: MayReadHistory, services: WithServices
) -> PersonEvent:
    """Say what an event had for a person, given by id, name or address, or why it had nothing."""
    viewer = DeliveryViewer(services, with_content=grant.sees_content)

    def read(tx: Transaction) -> PersonEvent:
        event = _find(tx, grant, event_id).event
        text, named, _ = addressee(tx, event.tenant, recipient.strip())
        people = tx.recipients.get_many(event.tenant, [name for _, name in named] or [text])
        if not people:
            raise NotFound("there is no such recipient in the event's tenant")
        if len(people) > 1:
            raise Invalid(f"it names several people: {', '.join(sorted(people)[:10])}", "recipient")
        return _for_person(tx, services, viewer, event, *people.values())

    return await services.store.read(read, is_long=True)


@router.get("/recipients/{recipient_id}/events", operation_id="list_recipient_events")
async def list_for_person(
    grant: MayReadHistory,
    person: NamedRecipient,
    services: WithServices,
    before: str | None = None,
    limit: Limit = 20,
    all: Annotated[bool, Query(description="Also the events that left them out.")] = False,
) -> Page[PersonEvent]:
    """List a person's events, newest first, each with what became of it on every channel."""
    limit, cursor = min(limit, _PERSON_PAGE), parse_id(before)
    viewer = DeliveryViewer(services, with_content=grant.sees_content)

    def read(tx: Transaction) -> Page[PersonEvent]:
        if all:
            found = tx.history.events(EventFilter(person.tenant), cursor, limit + 1)
        else:
            found = tx.history.events_of_person(person.tenant, person.id, cursor, limit + 1)
        page, next_cursor = split_page(found, tx.events.fitting(found[:limit]), str)
        items = [
            _for_person(tx, services, viewer, event, person) for event, _ in tx.events.noted(page)
        ]
        return Page(items=items, next_cursor=next_cursor)

    return await services.store.read(read)


def _for_person(
    tx: Transaction, services: Services, viewer: DeliveryViewer, event: Event, person: Recipient
) -> PersonEvent:
    theirs = tx.deliveries.of_person(event.tenant, event.id, person.id)
    theirs = sorted(theirs, key=lambda delivery: delivery.id)[:_DELIVERIES_A_PERSON]
    title = tx.history.sent_title(event.id) or event.title or event.body
    return PersonEvent(
        event_id=str(event.id),
        created_at=moment(event.created_at),
        type=event.type,
        title=cut_middle(title, _LONGEST_TITLE),
        sensitive=event.sensitive,
        recipient=person.id,
        deliveries=viewer.views(tx, theirs),
        why_not=[] if theirs else why_not_for(tx, services.current.setup, event, person),
    )


def _fields(tx: Transaction, grant: Grant, services: Services, noted: NotedEvent) -> dict[str, Any]:
    event, renderer, now = noted.event, services.current.renderer, services.clock.now()
    question = tx.questions.get(event.question) if event.question else None
    fields = EventView.fields_of(noted, question, renderer, now, with_content=grant.sees_content)
    title = tx.history.sent_title(event.id) if grant.sees_content and event.declared else None
    return fields | {"counts": tx.deliveries.counts(event.id), "sent_title": title}


def _find(tx: Transaction, grant: Grant, event_id: str) -> NotedEvent:
    if found := tx.events.in_history(parse_id(event_id) or 0, grant.history):
        return found
    raise NotFound("there is no such event")


def _delivery_page(
    tx: Transaction,
    grant: Grant,
    viewer: DeliveryViewer,
    event: Event,
    page: list[Delivery],
    has_more: bool,
) -> DeliveryPage:
    named = {d.text_id for d in page if d.text_id is not None and grant.sees_content}
    own = [SentText(OWN_TEXT, event.title, event.url, None)] if OWN_TEXT in named else []
    return DeliveryPage(
        texts=[TextView.of(text, event) for text in (*own, *tx.sent_texts.get_many(named))],
        items=viewer.views(tx, page),
        next_cursor=str(page[-1].id) if has_more else None,
    )
