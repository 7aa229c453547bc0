"""Turns one-time links and admin tokens into cookies, and takes the cookies back."""

from typing import Literal

from fastapi import APIRouter, Depends, Request, Response

from daemon.api.bodies import JsonRoute
from daemon.api.callers import CONSOLE_COOKIE, CSRF_HEADER, SESSION_COOKIE
from daemon.api.problems import Unauthorized
from daemon.api.routes.sessions import SignInLink
from daemon.model.access import PassKind, Role
from daemon.model.errors import Forbidden
from daemon.routing import submission
from daemon.store import Transaction
from daemon.web.visit import PAGE_HEADERS, Visit, WithVisit

router = APIRouter(route_class=JsonRoute)

HANDOVER_SECONDS = 600
Area = Literal["app", "admin"]
_COOKIES: dict[Area, str] = {"app": SESSION_COOKIE, "admin": CONSOLE_COOKIE}


class AdminToken(submission.Request):
    token: str


async def _from_our_page(request: Request) -> None:
    """Another site cannot make a browser send this header along with its cookies."""
    if CSRF_HEADER not in request.headers:
        raise Forbidden(f"this needs the header {CSRF_HEADER}")


_FROM_OUR_PAGE = [Depends(_from_our_page)]


@router.head("/app/login/{token}")
@router.head("/admin/login/{token}")
async def look_at_link() -> Response:
    """Link checkers ask this way, and must not use the link up."""
    return Response(headers=PAGE_HEADERS, media_type="text/html")


@router.get("/app/login/{token}")
async def follow_link(token: str, visit: WithVisit) -> Response:
    if signed_in := await _redeem(visit, "app", token):
        return signed_in
    if (await visit.callers()).person:
        return visit.redirect("/app/")
    return visit.page("signed_out.html", visit.voice_for_stranger(), 401, link_is_spent=True)


@router.get("/admin/login/{token}")
async def follow_console_link(token: str, visit: WithVisit) -> Response:
    if signed_in := await _redeem(visit, "admin", token):
        return signed_in
    if (await visit.callers()).key:
        return visit.redirect("/admin/")
    return visit.page("console_door.html", visit.voice_for_operator(), 401, link_is_spent=True)


@router.post("/admin/login", dependencies=_FROM_OUR_PAGE)
async def show_admin_token(given: AdminToken, visit: WithVisit) -> Response:
    key = visit.doorkeeper.key_for(given.token.strip())
    if key is None or key.role is not Role.ADMIN:
        raise Unauthorized("this is not the token of an admin key")
    now, lifetime = visit.services.clock.now(), _session_lifetime(visit)
    session = await visit.services.store.write(
        lambda tx: tx.passes.issue(PassKind.SESSION, "", "", now, lifetime, key.digest)
    )
    return _with_cookie(Response(None, 204, PAGE_HEADERS), visit, "admin", session, lifetime)


@router.post("/app/handover", status_code=201, dependencies=_FROM_OUR_PAGE)
async def hand_over(visit: WithVisit) -> SignInLink:
    """A link for another device, or for a home-screen app, which has cookies of its own.

    Its scope is when this session ends, so that no session can renew itself for ever.
    """
    cookie, now = visit.request.cookies.get(SESSION_COOKIE, ""), visit.services.clock.now()

    def work(tx: Transaction) -> str:
        own = tx.passes.find(PassKind.SESSION, cookie, now)
        if own is None or not own.recipient:
            raise Unauthorized("this needs a recipient's session")
        return tx.passes.issue(
            PassKind.SIGN_IN, own.tenant, own.recipient, now, HANDOVER_SECONDS, str(own.expires_at)
        )

    token = await visit.services.store.write(work)
    return SignInLink(url=f"{visit.services.live.renderer.public_url}/app/login/{token}")


@router.post("/app/logout", dependencies=_FROM_OUR_PAGE)
async def sign_out(visit: WithVisit) -> Response:
    return await _end_session(visit, "app")


@router.post("/admin/logout", dependencies=_FROM_OUR_PAGE)
async def sign_out_of_console(visit: WithVisit) -> Response:
    return await _end_session(visit, "admin")


async def _redeem(visit: Visit, area: Area, token: str) -> Response | None:
    store, now = visit.services.store, visit.services.clock.now()
    # Read first, so that a stranger's guesses cost no writes.
    link = await store.read(lambda tx: tx.passes.find(PassKind.SIGN_IN, token, now))
    if link is None or bool(link.recipient) != (area == "app"):
        return None
    lifetime, scope = _session_lifetime(visit), link.scope
    if link.recipient and link.scope:
        lifetime, scope = min(lifetime, float(link.scope) - now), ""

    def work(tx: Transaction) -> str | None:
        person = tx.recipients.get(link.tenant, link.recipient)
        may_enter = area == "admin" or (person is not None and person.active)
        if not may_enter or lifetime <= 0 or not tx.passes.redeem(PassKind.SIGN_IN, token, now):
            return None
        return tx.passes.issue(PassKind.SESSION, link.tenant, link.recipient, now, lifetime, scope)

    if session := await store.write(work):
        return _with_cookie(visit.redirect(f"/{area}/"), visit, area, session, lifetime)
    return None


async def _end_session(visit: Visit, area: Area) -> Response:
    cookie, now = visit.request.cookies.get(_COOKIES[area], ""), visit.services.clock.now()
    store = visit.services.store
    if own := await store.read(lambda tx: tx.passes.find(PassKind.SESSION, cookie, now)):
        await store.write(lambda tx: tx.passes.revoke(own.tenant, own.recipient, own.id))
    return _with_cookie(Response(None, 204, PAGE_HEADERS), visit, area, "", 0)


def _session_lifetime(visit: Visit) -> float:
    return visit.services.live.setup.config.web.session_lifetime


def _with_cookie(
    response: Response, visit: Visit, area: Area, session: str, lifetime: float
) -> Response:
    response.set_cookie(
        _COOKIES[area],
        session,
        max_age=round(lifetime),
        path=visit.prefix or "/",
        secure=visit.is_secure,
        httponly=True,
        samesite="lax",
    )
    return response
