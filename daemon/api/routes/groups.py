"""Routes for groups."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from daemon.api.authorization import MayManagePeople
from daemon.api.bodies import BulkRoute
from daemon.api.services import WithServices
from daemon.api.views import LARGEST_PAGE, Limit, Page, split_page
from daemon.config.names import AnyGroupName, GroupName, Name
from daemon.people.groups import remove_member, set_members
from daemon.people.profiles import is_known
from daemon.people.warnings import group_slips
from daemon.routing.submission import Request
from daemon.store import Transaction

router = APIRouter(prefix="/v1", tags=["people"], route_class=BulkRoute)

LARGEST_GROUP_AT_ONCE = 200_000
_MOST_CHANGES = 1000
_FIRST_MEMBERS = 10


class Members(Request):
    members: list[Name] = Field(max_length=LARGEST_GROUP_AT_ONCE, fail_fast=True)


class GroupView(BaseModel):
    id: str
    members: list[str]


class GroupSummary(BaseModel):
    id: str
    size: int
    """Its direct members, people and groups."""
    first_members: list[str]


class MemberChanges(Request):
    add: list[Name] = Field(default_factory=list, max_length=_MOST_CHANGES, fail_fast=True)
    remove: list[Name] = Field(default_factory=list, max_length=_MOST_CHANGES, fail_fast=True)


class ChangedGroup(GroupView):
    warnings: list[str]


@router.get("/groups")
async def list_groups(
    grant: MayManagePeople, services: WithServices, before: str = "", limit: Limit = 50
) -> Page[GroupSummary]:
    """List the groups that have members or that the config declares, in the order of their ids."""
    limit, groups = min(limit, LARGEST_PAGE), services.current.setup.config.groups
    declared = [name for name in groups if groups[name].tenant == grant.tenant and name > before]

    def read(tx: Transaction) -> Page[GroupSummary]:
        sizes = dict.fromkeys(declared, 0) | tx.groups.sizes(grant.tenant, before, limit + 1)
        page, cursor = split_page(sorted(sizes), limit, str)
        first = {name: tx.groups.members(grant.tenant, name, _FIRST_MEMBERS) for name in page}
        items = [
            GroupSummary(id=name, size=sizes[name], first_members=first[name]) for name in page
        ]
        return Page(items=items, next_cursor=cursor)

    return await services.store.read(read, is_long=True)


@router.get("/groups/{group}")
async def show_group(
    group: AnyGroupName, grant: MayManagePeople, services: WithServices
) -> GroupView:
    """Return the group's members. An unknown group has none."""
    return await services.store.read(
        lambda tx: GroupView(id=group, members=tx.groups.members(grant.tenant, group))
    )


@router.put("/groups/{group}")
async def save_group(
    group: GroupName, given: Members, grant: MayManagePeople, services: WithServices
) -> GroupView:
    """Replace its members, apart from those that the config puts there."""
    await set_members(services.store, grant.tenant, group, given.members)
    return await show_group(group, grant, services)


@router.patch("/groups/{group}")
async def change_group(
    group: GroupName, given: MemberChanges, grant: MayManagePeople, services: WithServices
) -> ChangedGroup:
    """Add and remove some members: all of them, or none."""
    setup, tenant = services.current.setup, grant.tenant

    def review(tx: Transaction) -> list[str]:
        return [
            *group_slips(tx, setup, tenant, [group] if given.add else []).values(),
            *(
                f"{m} is no active person or group"
                for m in given.add
                if not is_known(tx, tenant, m)
            ),
            *(
                f"{m} was not in it"
                for m in given.remove
                if group not in tx.groups.of_member(tenant, m)
            ),
        ]

    def work(tx: Transaction) -> None:
        tx.groups.add(tenant, group, given.add)
        for member in given.remove:
            remove_member(tx, tenant, group, member)

    warnings = await services.store.read(review)
    await services.store.write(work)
    return ChangedGroup(**dict(await show_group(group, grant, services)), warnings=warnings)


@router.delete("/groups/{group}", status_code=204)
async def delete_group(group: GroupName, grant: MayManagePeople, services: WithServices) -> None:
    await set_members(services.store, grant.tenant, group, ())


@router.put("/groups/{group}/members/{member}", status_code=204)
async def add_member(
    group: GroupName, member: Name, grant: MayManagePeople, services: WithServices
) -> None:
    await services.store.write(lambda tx: tx.groups.add(grant.tenant, group, [member]))


@router.delete("/groups/{group}/members/{member}", status_code=204)
async def delete_member(
    group: GroupName, member: Name, grant: MayManagePeople, services: WithServices
) -> None:
    await services.store.write(lambda tx: remove_member(tx, grant.tenant, group, member))
