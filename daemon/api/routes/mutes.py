"""Mutes: made, listed and ended."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter
from pydantic import BaseModel, Field, model_validator

from daemon.api.audit import WithAuditNote
from daemon.api.authorization import MayReadHistory, MaySteerEvents
from daemon.api.bodies import JsonRoute
from daemon.api.services import WithServices
from daemon.api.views import Id, Page, parse_id
from daemon.config.names import Name, TypePattern
from daemon.config.problems import unknown
from daemon.config.values import OneOrMany, PositiveDuration
from daemon.model.clock import moment
from daemon.model.delivery import INBOX
from daemon.model.errors import Invalid, NotFound
from daemon.model.mute import Mute
from daemon.routing.submission import Moment, Request
from daemon.store import Transaction

router = APIRouter(prefix="/v1/mutes", tags=["alerts"], route_class=JsonRoute)

MOST_MUTES = 100
MOST_ALERT_PATTERNS = 50
"""Of all a tenant's mutes, since each is tried on every alert of a request."""
_FEW = Field(max_length=20)
_LONGEST = 10 * 365 * 86400.0


class NewMute(Request):
    """It silences what matches each of the three lists that is given."""

    types: Annotated[tuple[TypePattern, ...], _FEW, OneOrMany] = ()
    alerts: Annotated[tuple[Name, ...], _FEW, OneOrMany] = ()
    """Patterns with `*` and `?`, for an alert's key or name."""
    channels: Annotated[tuple[Name, ...], _FEW, OneOrMany] = ()
    starts_at: Moment | None = None
    duration: Annotated[PositiveDuration, Field(le=_LONGEST)] | None = None
    ends_at: Moment | None = None
    reason: str = Field("", max_length=500)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.types or self.alerts or self.channels):
            raise ValueError('say what to mute: types, alerts or channels; "types": ["*"] is all')
        if (self.duration is None) == (self.ends_at is None):
            raise ValueError('give either a duration, such as "1h", or ends_at')
        return self


class MuteView(BaseModel):
    id: Id
    tenant: str
    types: list[str]
    alerts: list[str]
    channels: list[str]
    starts_at: datetime
    ends_at: datetime
    is_active: bool
    reason: str
    created_by: str

    @classmethod
    def of(cls, mute: Mute, now: float) -> Self:
        times = {"starts_at": moment(mute.starts_at), "ends_at": moment(mute.ends_at)}
        return cls.model_validate(mute._asdict() | times | {"is_active": mute.starts_at <= now})


@router.post("", status_code=201)
async def create_mute(
    given: NewMute, grant: MaySteerEvents, services: WithServices, note: WithAuditNote
) -> MuteView:
    """Silence types, alerts or channels for a time."""
    known, now = [INBOX, *services.current.setup.channels], services.clock.now()
    for channel in set(given.channels).difference(known):
        raise Invalid(unknown(f'channel "{channel}"', channel, known), "channels")
    start = given.starts_at.timestamp() if given.starts_at else now
    end = given.ends_at.timestamp() if given.ends_at else start + (given.duration or 0)
    if end <= max(start, now):
        raise Invalid(
            "the mute would be over before it began", "ends_at" if given.ends_at else "starts_at"
        )

    def work(tx: Transaction) -> Mute:
        others = tx.mutes.unended(grant.tenant, now)
        if len(others) >= MOST_MUTES:
            raise Invalid(f"a tenant may have {MOST_MUTES} mutes; end some")
        if len(given.alerts) + sum(len(each.alerts) for each in others) > MOST_ALERT_PATTERNS:
            raise Invalid(f"a tenant's mutes may have {MOST_ALERT_PATTERNS} patterns", "alerts")
        matching = (given.types, given.alerts, given.channels)
        mute = Mute(tx.new_id(), grant.tenant, start, end, *matching, given.reason, grant.key.name)
        tx.mutes.add(mute)
        return mute

    mute = await services.store.write(work)
    note.target, patterns = str(mute.id), ", ".join((*mute.types, *mute.alerts, *mute.channels))
    note.detail = f"{patterns} until {moment(end):%F %R} UTC. {mute.reason}".strip()
    return MuteView.of(mute, now)


@router.get("")
async def list_mutes(grant: MayReadHistory, services: WithServices) -> Page[MuteView]:
    """List the mutes that are in force or yet to start."""
    now = services.clock.now()
    mutes = await services.store.read(lambda tx: tx.mutes.unended(grant.history.tenant, now))
    return Page(items=[MuteView.of(mute, now) for mute in reversed(mutes)])


@router.delete("/{mute_id}", status_code=204)
async def end_mute(mute_id: str, grant: MaySteerEvents, services: WithServices) -> None:
    """End a mute now. The alerts that it has held back, and that still fire, are sent."""
    number, now = parse_id(mute_id) or 0, services.clock.now()
    if not await services.store.write(lambda tx: tx.mutes.end(grant.history.tenant, number, now)):
        raise NotFound("there is no such mute, or it has ended")
