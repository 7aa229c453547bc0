"""Recipients and their preferences."""

from collections.abc import Iterator, Sequence
from functools import partial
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
from daemon.routing.submission import Request, at_most, at_most_bytes
from daemon.store import Transaction

router = APIRouter(prefix="/v1/recipients", tags=["people"], route_class=BulkRoute)

LONGEST_UPSERT = 10_000
_ROWS_A_PART = 3000
_ROWS_A_PERSON = 5
Address = Annotated[str, Field(max_length=1000)]
PreferenceMap = Annotated[
    dict[TypePattern, StrictBool | Annotated[dict[Name, StrictBool], at_most(100)]],
    Field(fail_fast=True),
    at_most(1000),
    at_most_bytes(32 * 1024),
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
    addresses: Annotated[dict[Name, Address | None], at_most(100)] | None = None


class NamedChange(RecipientChange):
    id: RecipientId


Upsert = Annotated[list[NamedChange], Field(max_length=LONGEST_UPSERT, fail_fast=True)]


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


def _parts(changes: Sequence[RecipientChange]) -> Iterator[range]:
    start = rows = 0
    for end, change in enumerate(changes, 1):
        rows += _ROWS_A_PERSON + len(change.groups or ()) + len(change.addresses or ())
        if rows >= _ROWS_A_PART or end == len(changes):
            yield range(start, end)
            start, rows = end, 0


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
    changes: Annotated[Upsert, Body()],
    grant: AppKey,
    services: WithServices,
) -> Saved:
    """Create or change all of them. If any is refused, none is changed."""

    def gather(part: range, tx: Transaction) -> ProfileChanges:
        names = {changes[index].id for index in part}
        gathered = ProfileChanges(tx, services.current.setup, grant.tenant, names)
        for index in part:
            try:
                _add(gathered, grant, changes[index].id, changes[index])
            except Refusal as refusal:
                refusal.field = f"[{index}].{refusal.field}"
                raise
        return gathered

    def check(part: range, tx: Transaction) -> None:
        gather(part, tx)

    def save(part: range, tx: Transaction) -> None:
        gather(part, tx).save()

    # In parts, so that other writers get their turns.
    parts = list(_parts(changes))
    for part in parts if len(parts) > 1 else ():
        await services.store.read(partial(check, part))
    for part in parts:
        await services.store.write(partial(save, part))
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
