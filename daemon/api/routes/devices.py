"""Routes for browsers' push subscriptions. An endpoint is a secret, and is never returned."""

import json
from datetime import datetime
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from daemon.api.authentication import is_signed_in
from daemon.api.authorization import NamedRecipient, PublisherOrPerson, callers_of
from daemon.api.bodies import JsonRoute
from daemon.api.openapi.declarations import raises
from daemon.api.problems import Unauthorized
from daemon.api.services import Services, WithServices
from daemon.api.views import Page, parse_id
from daemon.channels.instance import ChannelInstance
from daemon.model.clock import moment
from daemon.model.errors import Invalid, NotFound
from daemon.model.recipient import MOST_DEVICES, Device
from daemon.model.text import without_controls
from daemon.routing.submission import at_most
from daemon.store import Transaction

router = APIRouter(prefix="/v1", tags=["people"], route_class=JsonRoute)

_SUBSCRIPTIONS = "/recipients/{recipient_id}/push-subscriptions"
_NO_PUSH = 'the config has no channel with type = "webpush"'


class Subscription(BaseModel):
    """What `PushSubscription.toJSON()` gives."""

    endpoint: str = Field(max_length=4096)
    keys: Annotated[dict[str, str], at_most(10)]
    name: str | None = Field(None, max_length=100)
    """What its person knows it by, such as "Firefox on Android"."""


class DeviceView(BaseModel):
    id: str
    service: str
    name: str | None
    created_at: datetime
    last_used_at: datetime

    @classmethod
    def of(cls, device: Device) -> "DeviceView":
        host = urlsplit(json.loads(device.subscription)["endpoint"]).hostname or ""
        return cls(
            id=str(device.id),
            service=host,
            name=device.name,
            created_at=moment(device.created_at),
            last_used_at=moment(device.used_at or device.created_at),
        )


class PushKey(BaseModel):
    public_key: str


def push_channels(services: Services) -> list[ChannelInstance]:
    return [
        instance for instance in services.current.setup.channels.values() if instance.to_devices
    ]


@router.get("/push-key", responses=raises(NotFound))
async def show_push_key(callers: PublisherOrPerson, services: WithServices) -> PushKey:
    """Return the `applicationServerKey` to subscribe with."""
    for instance in push_channels(services):
        if instance.settings.enabled and (
            key := await instance.ask(instance.channel.subscription_key)
        ):
            return PushKey(public_key=key)
    raise NotFound(_NO_PUSH)


@router.post(_SUBSCRIPTIONS, status_code=201, operation_id="add_device")
async def subscribe(
    given: Subscription, person: NamedRecipient, request: Request, services: WithServices
) -> DeviceView:
    """Add a subscription. Sending the same endpoint again renews its keys.

    One that a person adds themselves goes when their session is revoked.
    """
    subscription, now = _checked(services, given), services.clock.now()
    name, caller = without_controls(given.name or "").strip() or None, callers_of(request).person
    own = caller if caller and caller.recipient is person else None

    def work(tx: Transaction) -> Device:
        if tx.recipients.get(person.tenant, person.id) is None:
            raise NotFound("there is no such recipient")
        if own and not is_signed_in(tx, own, now):
            raise Unauthorized("this session has ended")
        device = Device(tx.new_id(), person.id, subscription, now, name, now)
        device = tx.devices.save(
            person.tenant, given.endpoint, device, (own.session_id or 0) if own else None
        )
        if tx.devices.count(person.tenant, person.id) > MOST_DEVICES:
            raise Invalid(f"a recipient can have {MOST_DEVICES:,} devices at most", "endpoint")
        return device

    return DeviceView.of(await services.store.write(work))


@router.get(_SUBSCRIPTIONS)
async def list_devices(person: NamedRecipient, services: WithServices) -> Page[DeviceView]:
    """List a person's push subscriptions, newest first."""
    found = await services.store.read(
        lambda tx: [
            DeviceView.of(device)
            for device in tx.devices.page(person.tenant, [person.id], 0, MOST_DEVICES)
        ]
    )
    return Page(items=found[::-1])


@router.delete(_SUBSCRIPTIONS + "/{device_id}", status_code=204, operation_id="remove_device")
async def unsubscribe(device_id: str, person: NamedRecipient, services: WithServices) -> None:
    """Remove a push subscription."""
    number = parse_id(device_id) or 0
    if not await services.store.write(
        lambda tx: tx.devices.delete(person.tenant, person.id, number)
    ):
        raise NotFound("there is no such device")


def _checked(services: Services, given: Subscription) -> str:
    cause = _NO_PUSH
    for instance in push_channels(services):
        try:
            return instance.check_address(given.model_dump_json(exclude={"name"}))
        except ValueError as error:
            cause = str(error)
    raise Invalid(cause)
