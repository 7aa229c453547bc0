"""A recipient's pages, and the manifest that makes them an app on a home screen."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from daemon.api.authentication import tag_of
from daemon.api.lazy_route import LazyRoute
from daemon.catalog.languages import OWN_LANGUAGES
from daemon.catalog.palette import DEFAULT_PALETTE
from daemon.web.page_context import GET_OR_HEAD, PAGE_HEADERS, PageContext, WithPageContext

router = APIRouter(route_class=LazyRoute)


@router.get("/")
@router.get("/app")
async def go_to_inbox(context: WithPageContext) -> Response:
    return context.redirect("/app/")


@router.api_route("/app/", methods=GET_OR_HEAD)
async def show_inbox(context: WithPageContext) -> Response:
    return await _own_page(context, "inbox.html")


@router.api_route("/app/settings", methods=GET_OR_HEAD)
async def show_settings(context: WithPageContext) -> Response:
    return await _own_page(context, "settings.html")


@router.get("/app/manifest.webmanifest")
async def show_manifest(context: WithPageContext) -> Response:
    """Return the manifest. It is fetched with cookies, so it can name the person's tenant."""
    caller = (await context.callers()).person
    locale = (
        await context.locale_for(caller.recipient) if caller else context.locale_for_anonymous()
    )
    home = f"{context.prefix}/app/"
    manifest = {
        "id": home,
        "name": locale.site.name,
        "lang": locale.words.language,
        "start_url": home,
        "scope": home,
        "display": "standalone",
        "theme_color": locale.site.color or DEFAULT_PALETTE.light.button,
        "background_color": "#f4f6f5",
        "icons": [
            {"src": f"static/icons/{size}.png", "sizes": f"{size}x{size}", "purpose": purpose}
            for size in (192, 512)
            for purpose in ("any", "maskable")
        ],
    }
    return JSONResponse(manifest, headers=PAGE_HEADERS, media_type="application/manifest+json")


async def _own_page(context: PageContext, template: str) -> Response:
    caller = (await context.callers()).person
    if caller is None:
        return context.page(
            "signed_out.html", context.locale_for_anonymous(), 401, link_is_used=False, name=None
        )
    person = caller.recipient
    counts = await context.services.store.read(lambda tx: tx.inbox.counts(person.tenant, person.id))
    locale = await context.locale_for(person)
    return context.page(
        template,
        locale,
        unread=counts.unread,
        languages=OWN_LANGUAGES,
        name=person.shown_name,
        person_tag=tag_of(person),
    )
