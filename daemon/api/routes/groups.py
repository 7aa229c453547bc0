"""Groups and tenants."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from daemon.api.authorization import AdminKey, AppKey
from daemon.api.bodies import BulkRoute
from daemon.api.services import WithServices
from daemon.config.names import GroupName, Name
from daemon.config.settings import TenantSettings
from daemon.model.errors import Forbidden
from daemon.people.groups import set_members
from daemon.routing.submission import Request
from daemon.store import Transaction

router = APIRouter(prefix="/v1", tags=["people"], route_class=BulkRoute)

LARGEST_GROUP_AT_ONCE = 200_000


class Members(Request):
    members: list[Name] = Field(max_length=LARGEST_GROUP_AT_ONCE, fail_fast=True)


class GroupView(BaseModel):
    id: str
    members: list[str]


class TenantView(TenantSettings):
    id: str


@router.get("/groups/{group}")
async def show_group(group: GroupName, grant: AppKey, services: WithServices) -> GroupView:
    """Return the group's members. An unknown group has none."""
    return await services.store.read(
        lambda tx: GroupView(id=group, members=tx.groups.members(grant.tenant, group))
    )


@router.put("/groups/{group}")
async def save_group(
    group: GroupName, given: Members, grant: AppKey, services: WithServices
) -> GroupView:
    """Replace its members, apart from those that the config puts there."""
    await set_members(services.store, grant.tenant, group, given.members)
    return await show_group(group, grant, services)


@router.delete("/groups/{group}", status_code=204)
async def delete_group(group: GroupName, grant: AppKey, services: WithServices) -> None:
    await set_members(services.store, grant.tenant, group, ())


@router.put("/groups/{group}/members/{member}", status_code=204)
async def add_member(group: GroupName, member: Name, grant: AppKey, services: WithServices) -> None:
    await services.store.write(lambda tx: tx.groups.add(grant.tenant, group, [member]))


@router.delete("/groups/{group}/members/{member}", status_code=204)
async def remove_member(
    group: GroupName, member: Name, grant: AppKey, services: WithServices
) -> None:
    def work(tx: Transaction) -> None:
        tx.groups.remove(grant.tenant, group, member)
        if group in tx.groups.of_member(grant.tenant, member):
            raise Forbidden("this membership is in the config file; remove it there")

    await services.store.write(work)


@router.get("/tenants/{tenant_id}")
async def show_tenant(tenant_id: Name, grant: AdminKey, services: WithServices) -> TenantView:
    tenant = await services.store.read(lambda tx: tx.tenants.get(tenant_id))
    return TenantView.model_validate(tenant._asdict())


@router.put("/tenants/{tenant_id}")
async def save_tenant(
    tenant_id: Name, given: TenantSettings, grant: AdminKey, services: WithServices
) -> TenantView:
    """Update the tenant. A field that is left out is kept; `null` clears it."""

    def work(tx: Transaction) -> TenantView:
        if tenant_id in services.current.setup.config.tenants:
            raise Forbidden("this tenant is in the config file; change it there")
        tenant = tx.tenants.get(tenant_id)._replace(**given.model_dump(exclude_unset=True))
        tx.tenants.save(tenant)
        return TenantView.model_validate(tenant._asdict())

    return await services.store.write(work)
