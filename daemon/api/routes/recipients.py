"""Recipients and their preferences."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel, Field, StrictBool

from daemon.api.authorization import AppKey, Grant, NamedRecipient
from daemon.api.bodies import BulkRoute
from daemon.api.services import WithServices
from daemon.api.views import LARGEST_PAGE, Limit, Page, split_page
from daemon.config.names import GroupName, Name, QuietHours, RecipientId, TimeZone, TypePattern
from daemon.config.values import Language
from daemon.model.access import Role
from daemon.model.errors import Forbidden, NotFound, Refusal
from daemon.model.recipient import Recipient
from daemon.people.erasure import erase
from daemon.people.profiles import ProfileChanges
from daemon.routing.submission import Request
from daemon.store import Transaction

router = APIRouter(prefix="/v1/recipients", tags=["people"], route_class=BulkRoute)

LONGEST_UPSERT = 10_000
_UPSERTS_AT_ONCE = 500
Address = Annotated[str, Field(max_length=1000)]
PreferenceMap = Annotated[
    dict[TypePattern, StrictBool | Annotated[dict[Name, StrictBool], Field(max_length=100)]],
    Field(max_length=1000),
]


class RecipientChange(Request):
    """Changes to a recipient. A field that is left out is kept; `null` clears it."""

    name: str | None = Field(None, max_length=255)
    language: Language | None = None
    timezone: TimeZone | None = None
    quiet_hours: QuietHours | None = None
    critical_breaks_quiet: bool | None = None
    active: bool | None = None
    groups: list[GroupName] | None = Field(None, max_length=1000)
    addresses: dict[Name, Address | None] | None = Field(None, max_length=100)


class NamedChange(RecipientChange):
    id: RecipientId


class RecipientView(BaseModel):
    id: str
    tenant: str
    name: str | None
    language: str | None
    timezone: str | None
    quiet_hours: str | None
    critical_breaks_quiet: bool
    active: bool
    groups: list[str]
    addresses: dict[str, str]
    from_config: bool


class Saved(BaseModel):
    saved: int


def _view(tx: Transaction, person: Recipient) -> RecipientView:
    own = {name: getattr(person, name) for name in RecipientView.model_fields if name != "groups"}
    groups = tx.groups.of_member(person.tenant, person.id)
    return RecipientView.model_validate(own | {"name": person.name or None, "groups": groups})


def _find(tx: Transaction, grant: Grant, recipient_id: str) -> Recipient:
    if person := tx.recipients.get(grant.tenant, recipient_id):
        return person
    raise NotFound("there is no such recipient")


def _add(changes: ProfileChanges, grant: Grant, name: str, change: RecipientChange) -> None:
    if changes.is_from_config(name) and grant.key.role is not Role.ADMIN:
        raise Forbidden("this recipient is in the config file; change them there", "id")
    changes.add(name, change.model_dump(mode="json", exclude_unset=True, exclude={"id"}))


@router.get("")
async def list_recipients(
    grant: AppKey, services: WithServices, before: str = "", limit: Limit = 50
) -> Page[RecipientView]:
    """List recipients in the order of their ids."""
    limit = min(limit, LARGEST_PAGE)

    def read(tx: Transaction) -> Page[RecipientView]:
        found = tx.recipients.page(grant.tenant, before, limit + 1)
        page, cursor = split_page(found, limit, lambda person: person.id)
        return Page(items=[_view(tx, person) for person in page], next_cursor=cursor)

    return await services.store.read(read)


@router.put("")
async def save_recipients(
    changes: Annotated[list[NamedChange], Body(max_length=LONGEST_UPSERT)],
    grant: AppKey,
    services: WithServices,
) -> Saved:
    """Create or change all of them, or none."""

    def work(tx: Transaction) -> None:
        # In parts, or the statements for them would take megabytes.
        for start in range(0, len(changes), _UPSERTS_AT_ONCE):
            part = changes[start : start + _UPSERTS_AT_ONCE]
            gathered = ProfileChanges(
                tx, services.current.setup, grant.tenant, {c.id for c in part}
            )
            for index, change in enumerate(part, start):
                try:
                    _add(gathered, grant, change.id, change)
                except Refusal as refusal:
                    refusal.field = f"[{index}].{refusal.field}"
                    raise
            gathered.save()

    await services.store.write(work, alone=True)
    return Saved(saved=len(changes))


@router.put("/{recipient_id}")
async def save_recipient(
    recipient_id: RecipientId, change: RecipientChange, grant: AppKey, services: WithServices
) -> RecipientView:
    def work(tx: Transaction) -> RecipientView:
        gathered = ProfileChanges(tx, services.current.setup, grant.tenant, [recipient_id])
        _add(gathered, grant, recipient_id, change)
        gathered.save()
        return _view(tx, _find(tx, grant, recipient_id))

    return await services.store.write(work)


@router.get("/{recipient_id}")
async def show_recipient(recipient_id: str, grant: AppKey, services: WithServices) -> RecipientView:
    return await services.store.read(lambda tx: _view(tx, _find(tx, grant, recipient_id)))


@router.delete("/{recipient_id}", status_code=204)
async def delete_recipient(recipient_id: str, grant: AppKey, services: WithServices) -> None:
    """Delete a person with their inbox, deliveries, devices, sessions and own events."""
    await erase(services.store, services.current, services.clock, grant.tenant, recipient_id)


@router.get("/{recipient_id}/preferences")
async def show_preferences(person: NamedRecipient) -> dict[str, bool | dict[str, bool]]:
    return {key: v if isinstance(v, bool) else dict(v) for key, v in person.preferences.items()}


@router.put("/{recipient_id}/preferences")
async def save_preferences(
    preferences: Annotated[PreferenceMap, Body()], person: NamedRecipient, services: WithServices
) -> dict[str, bool | dict[str, bool]]:
    """Replace all preferences. Everything is on, unless a matching entry says off."""
    choice = {"preferences": preferences}
    await services.store.write(lambda tx: tx.recipients.choose(person.tenant, person.id, choice))
    return preferences
