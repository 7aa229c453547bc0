"""Routes for publishing and acknowledging events."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body, Header, Request, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from daemon.api.authorization import MayPublish, PublisherOrPerson, require
from daemon.api.bodies import JsonRoute
from daemon.api.middleware import Shortcut
from daemon.api.openapi.declarations import raises
from daemon.api.services import Services, WithServices
from daemon.api.submissions import Batch, read_batch, read_event
from daemon.api.views import parse_id
from daemon.config.names import LONGEST_NAME
from daemon.model.access import Permission
from daemon.model.clock import moment_if
from daemon.model.delivery import INBOX
from daemon.model.errors import Conflict, Invalid, NotFound, TooFrequent
from daemon.model.feedback import Responder
from daemon.routing.escalation import acknowledge, is_called_off
from daemon.routing.publisher import Receipt
from daemon.routing.submission import Submission
from daemon.store import Transaction

EVENTS_PATH = "/v1/events"

router = APIRouter(prefix=EVENTS_PATH, tags=["events"], route_class=JsonRoute)

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=LONGEST_NAME,
        description="A repeat within 24 hours gets the first reply; with another body, 409.",
    ),
]


class Accepted(BaseModel):
    id: str
    unknown: list[str] = Field(default_factory=list)
    """The names in its audience that are neither a person nor a group. Left out if empty."""


class AcceptedBatch(BaseModel):
    ids: list[str]
    unknown: list[str] = Field(default_factory=list)


async def _publish(request: Request, services: Services) -> Response:
    origin = require(request, Permission.PUBLISH).origin
    event = await read_event(request, origin.tenant)
    receipt = await services.publisher.publish(origin, [event], idempotency_key=_key_of(request))
    return _accepted(reply_to_event(receipt))


async def _publish_batch(request: Request, services: Services) -> Response:
    origin = require(request, Permission.PUBLISH).origin
    events = await read_batch(request, origin.tenant)
    key = _key_of(request)
    receipt = await services.publisher.publish(origin, events, idempotency_key=key, in_batch=True)
    return _accepted(_reply({"ids": list(map(str, receipt.ids))}, receipt))


def reply_to_event(receipt: Receipt) -> bytes:
    return _reply({"id": str(receipt.ids[0])}, receipt)


def _reply(reply: dict[str, object], receipt: Receipt) -> bytes:
    if receipt.unknown:
        reply["unknown"] = receipt.unknown
    return to_json(reply)


def _accepted(reply: bytes) -> Response:
    return Response(reply, 202, media_type="application/json")


def _key_of(request: Request) -> str | None:
    return checked_key(request.headers.get("idempotency-key"))


def checked_key(key: str | None) -> str | None:
    if key and len(key) > LONGEST_NAME:
        raise Invalid(f"is longer than {LONGEST_NAME} characters", "Idempotency-Key")
    return key or None


SHORTCUTS: dict[tuple[str, str], Shortcut] = {
    ("POST", EVENTS_PATH): _publish,
    ("POST", f"{EVENTS_PATH}/batch"): _publish_batch,
}
"""The middleware calls these: FastAPI's work for a request would cost more than the commit.

The next two routes are there to describe them in the OpenAPI document.
"""


@router.post("", status_code=202, responses=raises(NotFound, Conflict, TooFrequent))
async def publish_event(
    event: Submission, grant: MayPublish, key: IdempotencyKey = None
) -> Accepted:
    """Accept an event. The reply comes once it is on disk.

    It gets 404 if the event that it `replaces` is not there.
    """
    raise AssertionError("served by SHORTCUTS")


@router.post("/batch", status_code=202, responses=raises(NotFound, Conflict, TooFrequent))
async def publish_batch(
    events: Annotated[Batch, Body()], grant: MayPublish, key: IdempotencyKey = None
) -> AcceptedBatch:
    """Accept all of the events, or none."""
    raise AssertionError("served by SHORTCUTS")


class Acknowledged(BaseModel):
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    cancelled: bool
    """There is nothing left to acknowledge."""


@router.post("/{event_id}/ack")
async def acknowledge_event(
    event_id: str, callers: PublisherOrPerson, request: Request, services: WithServices
) -> Acknowledged:
    """Acknowledge an event, which stops its escalation. For its recipients and its keys."""
    key, person = callers
    number, now = parse_id(event_id) or 0, services.clock.now()

    def work(tx: Transaction) -> Acknowledged:
        reader = person.recipient if person else None
        if reader and tx.deliveries.has_reached(reader.tenant, reader.id, number):
            by = Responder(reader.id, INBOX)
            tx.inbox.mark_event_read(reader.tenant, reader.id, number, now)
        elif key and tx.events.in_history(number, require(request, Permission.PUBLISH).history):
            by = Responder(key=key.name)
        else:
            raise NotFound("there is no such event")
        if not (is_off := is_called_off(tx, event := tx.events.get_many([number])[number])):
            acknowledge(tx, event, by, now)
            event = tx.events.get_many([number])[number]
        return Acknowledged(
            acknowledged_at=moment_if(event.acknowledged_at),
            acknowledged_by=event.acknowledged_by,
            cancelled=is_off,
        )

    return await services.store.write(work)
