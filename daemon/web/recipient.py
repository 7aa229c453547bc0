"""A recipient's pages, and the manifest that makes them an app on a home screen."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from daemon.catalog.languages import OWN_LANGUAGES
from daemon.web.visit import GET_OR_HEAD, PAGE_HEADERS, Visit, WithVisit

router = APIRouter()


@router.get("/")
@router.get("/app")
async def go_to_inbox(visit: WithVisit) -> Response:
    return visit.redirect("/app/")


@router.api_route("/app/", methods=GET_OR_HEAD)
async def show_inbox(visit: WithVisit) -> Response:
    return await _own_page(visit, "inbox.html")


@router.api_route("/app/settings", methods=GET_OR_HEAD)
async def show_settings(visit: WithVisit) -> Response:
    return await _own_page(visit, "settings.html")


@router.get("/app/manifest.webmanifest")
async def show_manifest(visit: WithVisit) -> Response:
    """It is fetched with cookies, so that the app is named after the person's tenant."""
    caller = (await visit.callers()).person
    voice = await visit.voice_for(caller.recipient) if caller else visit.voice_for_stranger()
    home = f"{visit.prefix}/app/"
    manifest = {
        "id": home,
        "name": voice.site,
        "lang": voice.words.language,
        "start_url": home,
        "scope": home,
        "display": "standalone",
        "theme_color": "#0f6b66",
        "background_color": "#f4f6f5",
        "icons": [
            {"src": f"static/icons/{size}.png", "sizes": f"{size}x{size}", "purpose": purpose}
            for size in (192, 512)
            for purpose in ("any", "maskable")
        ],
    }
    return JSONResponse(manifest, headers=PAGE_HEADERS, media_type="application/manifest+json")


async def _own_page(visit: Visit, template: str) -> Response:
    caller = (await visit.callers()).person
    if caller is None:
        return visit.page("signed_out.html", visit.voice_for_stranger(), 401, link_is_spent=False)
    person = caller.recipient
    counts = await visit.services.store.read(lambda tx: tx.inbox.counts(person.tenant, person.id))
    voice = await visit.voice_for(person)
    return visit.page(template, voice, unread=counts.unread, languages=OWN_LANGUAGES)
