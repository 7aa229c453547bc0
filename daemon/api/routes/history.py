"""Routes for the history of events, and for explaining where one would go."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import AwareDatetime, BaseModel

from daemon.api.authorization import Grant, MayPublish, MayReadHistory
from daemon.api.bodies import JsonRoute
from daemon.api.services import Services, WithServices
from daemon.api.views import (
    LARGEST_PAGE,
    DeliveryView,
    EventView,
    Limit,
    Page,
    StepView,
    TextView,
    moment_if,
    parse_id,
    split_page,
)
from daemon.loading import Setup
from daemon.model.access import ANY_TENANT
from daemon.model.delivery import OWN_TEXT, SentText, Status
from daemon.model.errors import Forbidden, Invalid, NotFound
from daemon.model.event import Event, Priority
from daemon.routing.explain import Explanation, explain
from daemon.routing.submission import Submission
from daemon.routing.updates import with_original
from daemon.routing.validation import Origin, to_event
from daemon.store import Transaction
from daemon.store.events import NotedEvent

router = APIRouter(prefix="/v1", tags=["events"], route_class=JsonRoute)

DELIVERIES_SHOWN = 10_000
LONGEST_SEARCH = 1000


class EventWithDeliveries(EventView):
    expanding: bool
    escalation: list[StepView]
    deliveries: list[DeliveryView]
    deliveries_next_cursor: str | None
    texts: list[TextView]


class DeliveryPage(Page[DeliveryView]):
    texts: list[TextView]
    """What these deliveries sent, each text once."""


@router.get("/events")
async def list_events(
    grant: MayPublish,
    services: WithServices,
    before: str | None = None,
    limit: Limit = 50,
    type: str | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
    text: Annotated[str | None, Query(alias="q", max_length=LONGEST_SEARCH)] = None,
    recipient: str | None = None,
    channel: str | None = None,
    status: Status | None = None,
) -> Page[EventView]:
    """List events, newest first, that were accepted from `since` on and before `until`.

    The last three filters keep those that have such a delivery.
    """
    if text and not grant.sees_content:
        raise Forbidden("searching the text of events needs a key with the role app", "q")
    limit = min(limit, LARGEST_PAGE)
    wanted = grant.history._replace(
        type=type,
        text=text,
        recipient=recipient,
        channel=channel,
        status=status,
        since=since.timestamp() if since else None,
        until=until.timestamp() if until else None,
    )

    def read(tx: Transaction) -> Page[EventView]:
        found = tx.events.history(wanted, parse_id(before), limit + 1)
        page, cursor = split_page(found, tx.events.fitting(found[:limit]), str)
        items = [EventView(**_fields(tx, grant, services, each)) for each in tx.events.noted(page)]
        return Page(items=items, next_cursor=cursor)

    # A filter may have to pass over all of history.
    return await services.store.read(read, is_long=wanted != grant.history)


@router.get("/events/{event_id}")
async def show_event(
    event_id: str, grant: MayPublish, services: WithServices
) -> EventWithDeliveries:
    def read(tx: Transaction) -> EventWithDeliveries:
        event = (noted := _find(tx, grant, event_id)).event
        deliveries = _deliveries(tx, grant, event, None, DELIVERIES_SHOWN)
        return EventWithDeliveries(
            **_fields(tx, grant, services, noted),
            expanding=tx.expansions.is_running(event.id),
            escalation=list(map(StepView.of, tx.escalations.of_event(event.id))),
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
) -> DeliveryPage:
    """List an event's deliveries, oldest first, for one with more than it shows itself."""
    limit = min(limit, DELIVERIES_SHOWN)
    return await services.store.read(
        lambda tx: _deliveries(tx, grant, _find(tx, grant, event_id).event, after, limit)
    )


def _fields(tx: Transaction, grant: Grant, services: Services, noted: NotedEvent) -> dict[str, Any]:
    event, renderer, now = noted.event, services.current.renderer, services.clock.now()
    question = tx.questions.get(event.question) if event.question else None
    fields = EventView.fields_of(noted, question, renderer, now, with_content=grant.sees_content)
    return fields | {"counts": tx.deliveries.counts(event.id)}


def _find(tx: Transaction, grant: Grant, event_id: str) -> NotedEvent:
    if found := tx.events.in_history(parse_id(event_id) or 0, grant.history):
        return found
    raise NotFound("there is no such event")


def _deliveries(
    tx: Transaction, grant: Grant, event: Event, after: str | None, limit: int
) -> DeliveryPage:
    page, has_more = tx.deliveries.of_event(event.id, parse_id(after) or 0, limit)
    ends = tx.deliveries.hold_ends([d.id for d in page if d.status is Status.HELD])
    for delivery in page:
        delivery.held_until = ends.get(delivery.id) or None
    named = {d.text_id for d in page if d.text_id is not None and grant.sees_content}
    own = [SentText(OWN_TEXT, event.title, event.url, None)] if OWN_TEXT in named else []
    return DeliveryPage(
        texts=[TextView.of(text, event) for text in (*own, *tx.sent_texts.get_many(named))],
        items=[DeliveryView.of(d, with_content=grant.sees_content) for d in page],
        next_cursor=str(page[-1].id) if has_more else None,
    )


class RouteMatch(BaseModel):
    route: str
    matches: bool
    why_not: str | None


class PlannedDeliveryView(BaseModel):
    channel: str
    recipient: str | None
    address: str | None
    status: Status
    reason: str | None
    explanation: str
    because: list[str]
    release_at: datetime | None


class ExplanationView(BaseModel):
    routes: list[RouteMatch]
    deliveries: list[PlannedDeliveryView]
    escalation: list[StepView]
    notes: list[str]
    priority: Priority
    """As its routes leave it."""


@router.post("/explain")
async def explain_event(
    given: Submission,
    grant: MayReadHistory,
    services: WithServices,
    key: Annotated[str | None, Query(description="The name of the key that would send it.")] = None,
) -> ExplanationView:
    """Say where the event would go and why. Nothing is stored or sent."""
    origin = _origin_of(key, grant, services.current.setup) if key else grant.origin

    def read(tx: Transaction) -> Explanation:
        event = to_event(services.current.setup, origin, given, 0, services.clock.now())
        if event.replaces is not None:
            event = replace(with_original(tx, services.current.setup, event), thread=None)
        return explain(tx, services.current, event)

    found = await services.store.read(read)
    return ExplanationView(
        routes=[
            RouteMatch(route=r, matches=not why, why_not=why) for r, why in found.routes.items()
        ],
        deliveries=[
            PlannedDeliveryView(
                channel=draft.channel,
                recipient=draft.recipient or None,
                address=draft.address,
                status=draft.status,
                reason=draft.reason,
                explanation=": ".join(
                    filter(
                        None, [draft.reason.words if draft.reason else "it would go", draft.detail]
                    )
                ),
                because=because,
                release_at=moment_if(draft.held_until),
            )
            for draft, because in found.planned
        ],
        escalation=list(map(StepView.of, found.steps)),
        notes=found.notes,
        priority=found.priority,
    )


def _origin_of(name: str, grant: Grant, setup: Setup) -> Origin:
    key = setup.config.keys.get(name)
    if key and key.tenant in (grant.tenant, ANY_TENANT):
        return Origin(grant.tenant, name)
    if key and grant.sees_all_tenants:
        return Origin(key.tenant, name)
    raise Invalid("there is no such key in this tenant", "key")
