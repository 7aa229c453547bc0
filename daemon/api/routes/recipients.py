"""Recipients and their preferences."""

from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body
from pydantic import BaseModel, Field, StrictBool

from daemon.api.authorization import Grant, MayManagePeople, NamedRecipient
from daemon.api.bodies import BulkRoute
from daemon.api.services import WithServices
from daemon.api.views import LARGEST_PAGE, Limit, Page, SearchText, split_page
from daemon.config.names import (
    Address,
    Attributes,
    FullName,
    GroupNames,
    Name,
    QuietHours,
    RecipientId,
    TimeZone,
    TypePattern,
)
from daemon.config.values import Language
from daemon.model.access import Permission
from daemon.model.errors import Forbidden, Invalid, NotFound
from daemon.model.preferences import Preferences
from daemon.model.recipient import Recipient
from daemon.people.erasure import erase
from daemon.people.groups import remove_member
from daemon.people.preferences import change_preferences
from daemon.people.profiles import ProfileChanges
from daemon.people.search import search_people
from daemon.people.warnings import Spellings, group_slips, overridden, unused_kinds
from daemon.routing.submission import Request, at_most, at_most_bytes
from daemon.store import Transaction

router = APIRouter(prefix="/v1/recipients", tags=["people"], route_class=BulkRoute)

_IN_THE_CONFIG = "this recipient is in the config file; change them there"
_Choice = StrictBool | Literal["on"]
PreferenceMap = Annotated[
    dict[TypePattern, _Choice | Annotated[dict[Name, _Choice], at_most(100)]],
    Field(fail_fast=True),
    at_most(1000),
    at_most_bytes(32 * 1024),
]


class RecipientChange(Request):
    """Changes to a recipient. A field that is left out is kept; `null` clears it."""

    name: FullName | None = None
    language: Language | None = None
    timezone: TimeZone | None = None
    quiet_hours: QuietHours | None = None
    critical_breaks_quiet: bool | None = None
    active: bool | None = None
    groups: GroupNames | None = None
    addresses: Annotated[dict[Name, Address | None], at_most(100)] | None = None
    attributes: Attributes | None = None
    """The application's own, for templates."""


class RecipientPatch(RecipientChange):
    """Like a change, but `addresses` and `attributes` touch only the entries that they name."""

    join: GroupNames = Field(default_factory=list)
    leave: GroupNames = Field(default_factory=list)
    exact_case: bool = False
    """Allows a new id that differs from another only in letter case."""


class RecipientView(BaseModel):
    id: str
    tenant: str
    name: str | None
    language: str | None
    timezone: str | None
    quiet_hours: str | None
    critical_breaks_quiet: bool
    daily_digest: list[str]
    digest_time: str
    paused_until: datetime | None
    active: bool
    groups: list[str]
    addresses: dict[str, str]
    attributes: dict[str, Any]
    from_config: bool


class PatchedView(RecipientView):
    is_new: bool
    warnings: list[str]


def _view(tx: Transaction, person: Recipient, now: float) -> RecipientView:
    own = {name: getattr(person, name) for name in RecipientView.model_fields if name != "groups"}
    shown = {
        "name": person.name or None,
        "groups": tx.groups.of_member(person.tenant, person.id),
        "addresses": {kind: address for kind, address in person.addresses.items() if address},
        "paused_until": person.paused_until if person.paused_until > now else None,
    }
    return RecipientView.model_validate(own | shown)


def _find(tx: Transaction, grant: Grant, recipient_id: str) -> Recipient:
    if person := tx.recipients.get(grant.tenant, recipient_id):
        return person
    raise NotFound("there is no such recipient")


def add_change(changes: ProfileChanges, grant: Grant, name: str, change: RecipientChange) -> None:
    if changes.is_from_config(name) and not grant.may(Permission.ADMINISTER):
        raise Forbidden(_IN_THE_CONFIG, "id")
    changes.add(name, change.model_dump(mode="json", exclude_unset=True, exclude={"id"}))


@router.get("")
async def list_recipients(
    grant: MayManagePeople,
    services: WithServices,
    before: str = "",
    limit: Limit = 50,
    q: SearchText = None,
) -> Page[RecipientView]:
    """List recipients in the order of their ids. `q` searches ids, names and addresses."""
    limit = min(limit, LARGEST_PAGE)

    def read(tx: Transaction) -> Page[RecipientView]:
        if q:
            later = (each for each in search_people(tx, grant.tenant, q) if each.id > before)
            found = list(islice(later, limit + 1))
        else:
            found = tx.recipients.page(grant.tenant, before, limit + 1)
        page, cursor = split_page(found, limit, lambda person: person.id)
        return Page(
            items=[_view(tx, person, services.clock.now()) for person in page], next_cursor=cursor
        )

    return await services.store.read(read, is_long=bool(q))


@router.put("/{recipient_id}")
async def save_recipient(
    recipient_id: RecipientId,
    change: RecipientChange,
    grant: MayManagePeople,
    services: WithServices,
) -> RecipientView:
    def work(tx: Transaction) -> RecipientView:
        gathered = ProfileChanges(tx, services.current.setup, grant.tenant, [recipient_id])
        add_change(gathered, grant, recipient_id, change)
        gathered.save()
        return _view(tx, _find(tx, grant, recipient_id), services.clock.now())

    return await services.store.write(work)


@router.patch("/{recipient_id}")
async def patch_recipient(
    recipient_id: RecipientId, patch: RecipientPatch, grant: MayManagePeople, services: WithServices
) -> PatchedView:
    """Create a recipient, or change single addresses and groups. `null` removes an address."""
    setup, tenant = services.current.setup, grant.tenant
    given = patch.model_dump(
        mode="json", exclude_unset=True, exclude={"join", "leave", "exact_case"}
    )
    given = {name: value for name, value in given.items() if value != {}}

    def review(tx: Transaction) -> list[str]:
        is_checked = not (patch.exact_case or tx.recipients.existing(tenant, [recipient_id]))
        if is_checked and (slip := Spellings("id", tx.recipients.ids(tenant)).add(recipient_id)):
            raise Invalid(f"{slip}; if that is meant, add --exact-case", "id")
        return [
            *unused_kinds(setup, (k for k, address in (patch.addresses or {}).items() if address)),
            *group_slips(tx, setup, tenant, [*patch.join, *(patch.groups or ())]).values(),
            *overridden(setup, recipient_id, tx.recipients.chosen(tenant, recipient_id), given),
        ]

    def work(tx: Transaction) -> PatchedView:
        is_new = not tx.recipients.existing(tenant, [recipient_id])
        changes = ProfileChanges(tx, services.current.setup, tenant, [recipient_id])
        # For an admin too: the next reload would undo it.
        if given.keys() - {"groups"} and changes.is_from_config(recipient_id):
            raise Forbidden(_IN_THE_CONFIG, "id")
        changes.patch(recipient_id, given)
        changes.save()
        for group in patch.join:
            tx.groups.add(tenant, group, [recipient_id])
        for group in patch.leave:
            remove_member(tx, tenant, group, recipient_id)
        view = _view(tx, _find(tx, grant, recipient_id), services.clock.now())
        return PatchedView(**dict(view), is_new=is_new, warnings=warnings)

    warnings = await services.store.read(review)
    return await services.store.write(work)


@router.get("/{recipient_id}")
async def show_recipient(
    recipient_id: str, grant: MayManagePeople, services: WithServices
) -> RecipientView:
    return await services.store.read(
        lambda tx: _view(tx, _find(tx, grant, recipient_id), services.clock.now())
    )


@router.delete("/{recipient_id}", status_code=204)
async def delete_recipient(
    recipient_id: str, grant: MayManagePeople, services: WithServices
) -> None:
    """Delete a person with their inbox, deliveries, devices, sessions and own events."""
    await erase(services.store, services.current, services.clock, grant.tenant, recipient_id)


@router.get("/{recipient_id}/preferences")
async def show_preferences(person: NamedRecipient) -> Preferences:
    return person.preferences


@router.put("/{recipient_id}/preferences")
async def save_preferences(
    preferences: Annotated[PreferenceMap, Body()], person: NamedRecipient, services: WithServices
) -> Preferences:
    """Replace all preferences.

    Everything is on, unless a matching entry says `false` and no narrower one says `"on"`.
    """
    now = services.clock.now()
    await services.store.write(lambda tx: change_preferences(tx, person, preferences, now))
    return preferences
