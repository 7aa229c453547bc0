"""Routes for a signed-in person's own settings."""

from fastapi import APIRouter
from pydantic import BaseModel

from daemon.api.authorization import SignedIn
from daemon.api.bodies import JsonRoute
from daemon.api.services import Services, WithServices
from daemon.config.names import QuietHours, TimeZone
from daemon.config.values import Language
from daemon.model.access import TokenKind
from daemon.model.errors import NotFound
from daemon.model.quiet_hours import OFF
from daemon.model.recipient import Recipient
from daemon.routing.submission import Request
from daemon.store import Transaction

router = APIRouter(prefix="/v1/me", tags=["people"], route_class=JsonRoute)

CONNECT_SECONDS = 900


class Choices(Request):
    """A person's own settings. They override the config and the application; `null` clears one."""

    language: Language | None = None
    timezone: TimeZone | None = None
    quiet_hours: QuietHours | None = None
    critical_breaks_quiet: bool | None = None


class MyChannel(BaseModel):
    id: str
    type: str
    name: str
    to_devices: bool
    reachable: bool
    can_connect: bool
    connected: bool
    standby_for: str | None


class Me(BaseModel):
    id: str
    name: str
    site: str
    language: str
    timezone: str
    quiet_hours: str | None
    critical_breaks_quiet: bool
    chosen: list[str]
    can_sign_out: bool
    channels: list[MyChannel]


class ConnectLink(BaseModel):
    url: str


def _channels(tx: Transaction, services: Services, person: Recipient) -> list[MyChannel]:
    connected = tx.recipients.chosen(person.tenant, person.id).get("addresses", {})
    has_devices = tx.devices.count(person.tenant, person.id) > 0
    enabled = [each for each in services.current.setup.channels.values() if each.settings.enabled]
    primaries = {(each.settings.fallback, each.type): each.id for each in enabled}
    return [
        MyChannel(
            id=each.id,
            type=each.type,
            name=each.settings.name,
            to_devices=each.to_devices,
            reachable=has_devices
            if each.to_devices
            else bool(person.address_for(each.id, each.type)),
            can_connect=each.channel.can_connect,
            connected=each.id in connected,
            standby_for=primaries.get((each.id, each.type)),
        )
        for each in enabled
    ]


@router.get("")
async def show_me(caller: SignedIn, services: WithServices) -> Me:
    def read(tx: Transaction) -> Me:
        person = tx.recipients.get(caller.recipient.tenant, caller.recipient.id) or caller.recipient
        renderer, tenant = services.current.renderer, tx.tenants.get(person.tenant)
        return Me(
            id=person.id,
            name=person.name or person.id,
            site=renderer.site(tenant).name,
            **renderer.user_locale(person, tenant)._asdict(),
            quiet_hours=None if person.quiet_hours == OFF else person.quiet_hours,
            critical_breaks_quiet=person.critical_breaks_quiet,
            chosen=sorted(
                tx.recipients.chosen(person.tenant, person.id).keys() & Choices.model_fields
            ),
            can_sign_out=caller.session_id is not None,
            channels=_channels(tx, services, person),
        )

    return await services.store.read(read)


@router.put("")
async def choose(choices: Choices, caller: SignedIn, services: WithServices) -> Me:
    person, given = caller.recipient, choices.model_dump(mode="json", exclude_unset=True)
    await services.store.write(lambda tx: tx.recipients.choose(person.tenant, person.id, given))
    return await show_me(caller, services)


@router.delete("/session", status_code=204)
async def sign_out(caller: SignedIn, services: WithServices) -> None:
    person, session = caller
    if session is not None:
        await services.store.write(
            lambda tx: tx.access_tokens.revoke(person.tenant, person.id, session)
        )


@router.post("/connections/{channel_id}", status_code=201)
async def connect(channel_id: str, caller: SignedIn, services: WithServices) -> ConnectLink:
    """Create a one-time link, such as Telegram's deep link, that connects an address."""
    instance, person = services.current.setup.enabled(channel_id), caller.recipient
    if instance is None or not instance.channel.can_connect:
        raise NotFound("there is no such channel to connect")
    now = services.clock.now()
    code = await services.store.write(
        lambda tx: tx.access_tokens.issue(
            TokenKind.CONNECT, person.tenant, person.id, now, CONNECT_SECONDS, channel_id
        )
    )
    return ConnectLink(url=await instance.ask(instance.channel.connect_url, code))


@router.delete("/connections/{channel_id}", status_code=204)
async def disconnect(channel_id: str, caller: SignedIn, services: WithServices) -> None:
    person = caller.recipient

    def work(tx: Transaction) -> None:
        addresses = tx.recipients.chosen(person.tenant, person.id).get("addresses", {})
        addresses.pop(channel_id, None)
        tx.recipients.choose(person.tenant, person.id, {"addresses": addresses or None})

    await services.store.write(work)
