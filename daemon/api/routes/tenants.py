"""Routes for tenants' settings."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from daemon.api.authorization import MayAdminister
from daemon.api.bodies import JsonRoute
from daemon.api.services import WithServices
from daemon.api.views import LARGEST_PAGE, Page
from daemon.config.names import Name
from daemon.config.tenant import TenantSettings
from daemon.loading.tenant_channels import channel_problems
from daemon.model.access import ANY_TENANT
from daemon.model.errors import Forbidden, Invalid
from daemon.model.event import DEFAULT_TENANT
from daemon.store import Transaction

router = APIRouter(prefix="/v1/tenants", tags=["people"], route_class=JsonRoute)


class TenantView(BaseModel):
    id: str
    name: str | None
    base_url: str | None
    app_scheme: str | None
    language: str | None
    timezone: str | None
    sender: str | None = Field(serialization_alias="from")
    reply_to: str | None
    logo: str | None
    color: str | None
    channels: list[str]


def _view(tx: Transaction, tenant_id: str) -> TenantView:
    return TenantView(
        **tx.tenants.get(tenant_id)._asdict(), channels=tx.tenants.channels(tenant_id)
    )


@router.get("")
async def list_tenants(grant: MayAdminister, services: WithServices) -> Page[TenantView]:
    """List the first 1,000 tenants that have settings, keys, people or events."""
    config = services.current.setup.config
    of_keys = {key.tenant for key in config.keys.values()} - {ANY_TENANT}

    def read(tx: Transaction) -> list[TenantView]:
        ids = sorted({DEFAULT_TENANT, *of_keys, *tx.tenants.in_use(LARGEST_PAGE)})[:LARGEST_PAGE]
        return [_view(tx, each) for each in ids]

    return Page(items=await services.store.read(read))


@router.get("/{tenant_id}")
async def show_tenant(tenant_id: Name, grant: MayAdminister, services: WithServices) -> TenantView:
    """Show a tenant's settings. One that has none has the server's."""
    return await services.store.read(lambda tx: _view(tx, tenant_id))


@router.put("/{tenant_id}")
async def save_tenant(
    tenant_id: Name, given: TenantSettings, grant: MayAdminister, services: WithServices
) -> TenantView:
    """Update the tenant. A field that is left out is kept; `null` clears it."""

    def work(tx: Transaction) -> TenantView:
        setup = services.current.setup
        if tenant_id in setup.config.tenants:
            raise Forbidden("this tenant is in the config file; change it there")
        for problem in channel_problems(given.channels or (), setup.config):
            raise Invalid(problem, "channels")
        is_kept = "channels" not in given.model_fields_set
        channels = tx.tenants.channels(tenant_id) if is_kept else given.channels or ()
        tx.tenants.save(given.applied_to(tx.tenants.get(tenant_id)), channels)
        return _view(tx, tenant_id)

    return await services.store.write(work)
