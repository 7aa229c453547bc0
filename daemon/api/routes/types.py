"""The catalog of declared types."""

from fastapi import APIRouter

from daemon.api.authorization import MayReadHistory, PublisherOrPerson
from daemon.api.bodies import JsonRoute
from daemon.api.services import WithServices
from daemon.api.views import Page
from daemon.config.values import Language
from daemon.model.computing import compute
from daemon.ops.previews import Preview, TypeView, list_types, preview_type
from daemon.routing import submission

router = APIRouter(prefix="/v1/types", tags=["types"], route_class=JsonRoute)


class PreviewRequest(submission.Request):
    language: Language | None = None
    payload: submission.Data | None = None


@router.get("")
async def show_types(
    callers: PublisherOrPerson, services: WithServices, language: Language | None = None
) -> Page[TypeView]:
    """List the types, for a key or a session. Labels are in `language`, else the caller's."""
    person = callers.person
    if person and not language:
        tenant = await services.store.read(lambda tx: tx.tenants.get(person.recipient.tenant))
        language = services.current.renderer.user_locale(person.recipient, tenant).language
    return Page(items=list_types(services.current.setup, language))


@router.post("/{name}/preview")
async def preview(
    name: str, wanted: PreviewRequest, grant: MayReadHistory, services: WithServices
) -> Page[Preview]:
    """Render the type as each channel would send it, with a payload or its example."""
    setup = services.current.setup
    return Page(items=await compute(preview_type, setup, name, wanted.language, wanted.payload))
