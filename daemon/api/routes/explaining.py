"""The route that says where an event would go."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from daemon.api.authorization import Grant, MayReadHistory
from daemon.api.bodies import JsonRoute
from daemon.api.delivery_views import left_out_by, shown_address
from daemon.api.openapi.declarations import raises
from daemon.api.services import WithServices
from daemon.api.views import StepView
from daemon.loading import Setup
from daemon.model.access import ANY_TENANT
from daemon.model.bare_address import person_id
from daemon.model.clock import moment_if
from daemon.model.delivery import Status
from daemon.model.errors import Invalid, NotFound
from daemon.model.event import Priority
from daemon.routing.explain import Explanation, explain
from daemon.routing.submission import Submission
from daemon.routing.updates import with_original
from daemon.routing.validation import Origin, to_event
from daemon.store import Transaction

router = APIRouter(prefix="/v1", tags=["events"], route_class=JsonRoute)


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
    left_out: bool


class ExplanationView(BaseModel):
    routes: list[RouteMatch]
    deliveries: list[PlannedDeliveryView]
    escalation: list[StepView]
    notes: list[str]
    priority: Priority
    """As its routes leave it."""


@router.post("/explain", responses=raises(NotFound))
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
                recipient=person_id(draft.recipient),
                address=shown_address(draft),
                status=draft.status,
                reason=draft.reason,
                explanation=": ".join(
                    filter(
                        None, [draft.reason.words if draft.reason else "it would go", draft.detail]
                    )
                ),
                because=because,
                release_at=moment_if(draft.held_until),
                left_out=draft is not planned,
            )
            for planned, because in found.planned
            for draft in (planned, *left_out_by(planned))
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
