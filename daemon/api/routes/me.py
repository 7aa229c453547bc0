"""Routes for a signed-in person's own settings."""

from contextlib import suppress
from datetime import date, datetime, time
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from fastapi import APIRouter
from pydantic import BaseModel, BeforeValidator, Field

from daemon.api.authorization import SignedIn
from daemon.api.bodies import JsonRoute
from daemon.api.routes.my_channels import MyChannel, channels_of
from daemon.api.services import Services, WithServices
from daemon.catalog.palette import palette_of
from daemon.config.names import QuietHours, TimeOfDay, TimeZone, TypePattern
from daemon.config.values import Language
from daemon.model.clock import moment
from daemon.model.errors import Invalid
from daemon.model.quiet_hours import OFF
from daemon.model.recipient import Recipient
from daemon.people import sessions
from daemon.routing.submission import Request
from daemon.store import Transaction

router = APIRouter(prefix="/v1/me", tags=["people"], route_class=JsonRoute)

_LONGEST_PAUSE = 367 * 86400


def _date_or_moment(value: object) -> date:
    with suppress(ValueError):
        return date.fromisoformat(str(value))
    with suppress(ValueError):
        if (given := datetime.fromisoformat(str(value))).tzinfo:
            return given
    raise ValueError("must be a date, such as 2027-01-10, or a time with an offset")


class Choices(Request):
    """A person's own settings. They override the config and the application; `null` clears one."""

    language: Language | None = None
    timezone: TimeZone | None = None
    quiet_hours: QuietHours | None = None
    critical_breaks_quiet: bool | None = None
    daily_digest: list[TypePattern] | None = Field(None, max_length=200, fail_fast=True)
    digest_time: TimeOfDay | None = None
    paused_until: Annotated[datetime | date, BeforeValidator(_date_or_moment)] | None = None
    """A date stands for the start of that day in their zone."""


class Colors(BaseModel):
    button: str
    button_text: str
    button_border: str
    link: str
    accent: str


class PaletteView(BaseModel):
    """Shades of the tenant's colour that are readable in each colour scheme."""

    light: Colors
    dark: Colors


class Me(BaseModel):
    id: str
    tenant: str
    name: str
    site: str
    logo: str | None
    color: str | None
    palette: PaletteView | None
    base_url: str | None
    """The tenant's own, if it has one."""
    public_url: str
    language: str
    timezone: str
    timezone_is_default: bool
    """Neither they nor their tenant have a zone, so `timezone` is the server's."""
    quiet_hours: str | None
    last_quiet_hours: str | None
    critical_breaks_quiet: bool
    daily_digest: list[str]
    digest_time: str
    paused_until: datetime | None
    chosen: list[str]
    can_sign_out: bool
    channels: list[MyChannel]


@router.get("")
async def show_me(caller: SignedIn, services: WithServices) -> Me:
    """Return the signed-in person's settings and channels."""

    def read(tx: Transaction) -> Me:
        person = _as_now(tx, caller.recipient)
        renderer, tenant = services.current.renderer, tx.tenants.get(person.tenant)
        is_paused = person.paused_until > services.clock.now()
        return Me(
            id=person.id,
            tenant=person.tenant,
            name=person.shown_name,
            site=renderer.site(tenant).name,
            logo=tenant.logo,
            color=tenant.color,
            palette=_palette_view(tenant.color) if tenant.color else None,
            base_url=tenant.base_url,
            public_url=renderer.public_url,
            **renderer.user_locale(person, tenant)._asdict(),
            timezone_is_default=not (person.timezone or tenant.timezone),
            quiet_hours=None if person.quiet_hours == OFF else person.quiet_hours,
            last_quiet_hours=person.last_quiet_hours,
            critical_breaks_quiet=person.critical_breaks_quiet,
            daily_digest=list(person.daily_digest),
            digest_time=person.digest_time,
            paused_until=moment(person.paused_until) if is_paused else None,
            chosen=sorted(
                tx.recipients.chosen(person.tenant, person.id).keys() & Choices.model_fields
            ),
            can_sign_out=caller.session_id is not None,
            channels=[MyChannel(**dict(each)) for each in channels_of(tx, services, person)],
        )

    return await services.store.read(read)


@router.put("", operation_id="save_me")
async def choose(choices: Choices, caller: SignedIn, services: WithServices) -> Me:
    """Change the signed-in person's settings. A field that is left out is kept."""

    def work(tx: Transaction) -> None:
        person = _as_now(tx, caller.recipient)
        given: dict[str, Any] = choices.model_dump(exclude_unset=True)
        if choices.quiet_hours == OFF and person.quiet_hours not in (None, OFF):
            given["last_quiet_hours"] = person.quiet_hours
        if choices.paused_until:
            zone = choices.timezone or person.timezone_or(
                services.current.setup.config.server.timezone
            )
            given["paused_until"] = _end_of_pause(services, choices.paused_until, zone)
        tx.recipients.choose(person.tenant, person.id, given)

    await services.store.write(work)
    return await show_me(caller, services)


@router.delete("/session", status_code=204)
async def sign_out(caller: SignedIn, services: WithServices) -> None:
    """End this session."""
    person, session = caller
    if session is not None:
        await services.store.write(
            lambda tx: sessions.sign_out(tx, person.tenant, person.id, session)
        )


def _palette_view(color: str) -> PaletteView:
    light, dark = (Colors(**scheme._asdict()) for scheme in palette_of(color))
    return PaletteView(light=light, dark=dark)


def _as_now(tx: Transaction, person: Recipient) -> Recipient:
    return tx.recipients.get(person.tenant, person.id) or person


def _end_of_pause(services: Services, until: date, zone: str) -> float:
    if not isinstance(until, datetime):
        until = datetime.combine(until, time(), ZoneInfo(zone))
    if not 0 < until.timestamp() - services.clock.now() <= _LONGEST_PAUSE:
        raise Invalid("must be in the future, by a year at most; null ends a pause", "paused_until")
    return until.timestamp()
