"""The catalog of declared types."""

from fastapi import APIRouter
from pydantic import BaseModel

from daemon.api.authorization import MayReadHistory, PublisherOrPerson, SignedIn
from daemon.api.bodies import JsonRoute
from daemon.api.services import WithServices
from daemon.api.views import Page
from daemon.config.values import Language
from daemon.model.computing import compute
from daemon.model.recipient import Tenant
from daemon.ops.previews import Preview, TypeView, list_types, preview_type
from daemon.routing import submission
from daemon.store import Transaction

router = APIRouter(prefix="/v1", tags=["types"], route_class=JsonRoute)


_RECENT_ROWS = 5000
_MOST_SEEN = 500


class SeenType(BaseModel):
    type: str
    label: str
    declared: bool


class PreviewRequest(submission.Request):
    language: Language | None = None
    payload: submission.Data | None = None


@router.get("/types", operation_id="list_types")
async def show_types(
    callers: PublisherOrPerson, services: WithServices, language: Language | None = None
) -> Page[TypeView]:
    """List the types, for a key or a session. Labels are in `language`, else the caller's."""
    person = callers.person
    if person and not language:
        tenant = await services.store.read(lambda tx: tx.tenants.get(person.recipient.tenant))
        language = services.current.renderer.user_locale(person.recipient, tenant).language
    return Page(items=list_types(services.current.setup, language))


@router.get("/me/types", operation_id="list_my_types")
async def show_my_types(caller: SignedIn, services: WithServices) -> Page[SeenType]:
    """List the types that the person has lately got, undeclared ones too."""
    person = caller.recipient

    def read(tx: Transaction) -> tuple[set[str], Tenant]:
        seen = tx.inbox_pages.recent_types(person.tenant, person.id, _RECENT_ROWS)
        return seen, tx.tenants.get(person.tenant)

    seen, tenant = await services.store.read(read)
    language = services.current.renderer.user_locale(person, tenant).language
    labels = {each.type: each.label for each in list_types(services.current.setup, language)}
    return Page(
        items=[
            SeenType(type=name, label=labels.get(name, name), declared=name in labels)
            for name in sorted(seen)[:_MOST_SEEN]
        ]
    )


@router.post("/types/{name}/preview", operation_id="preview_type")
async def preview(
    name: str, wanted: PreviewRequest, grant: MayReadHistory, services: WithServices
) -> Page[Preview]:
    """Render the type as each channel would send it, with a payload or its example."""
    setup = services.current.setup
    return Page(items=await compute(preview_type, setup, name, wanted.language, wanted.payload))
