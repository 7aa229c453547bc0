"""Signing in with one-time links and admin tokens, and signing out."""

from typing import Literal

from fastapi import APIRouter, Depends, Request, Response

from daemon.api.authentication import CONSOLE_COOKIE, CSRF_HEADER, SESSION_COOKIE
from daemon.api.bodies import JsonRoute
from daemon.api.client_address import client_of
from daemon.api.problems import Unauthorized
from daemon.api.routes.sessions import SignInLink
from daemon.model.access import Permission, TokenKind
from daemon.model.errors import Forbidden
from daemon.people import sessions
from daemon.routing import submission
from daemon.store import Transaction
from daemon.web.page_context import PAGE_HEADERS, PageContext, WithPageContext

router = APIRouter(route_class=JsonRoute)

DEVICE_LINK_SECONDS = 600
Area = Literal["app", "admin"]
_COOKIES: dict[Area, str] = {"app": SESSION_COOKIE, "admin": CONSOLE_COOKIE}


class AdminToken(submission.Request):
    token: str


async def _require_csrf_header(request: Request) -> None:
    """Require the CSRF header, which another site cannot make a browser send with cookies."""
    if CSRF_HEADER not in request.headers:
        raise Forbidden(f"this needs the header {CSRF_HEADER}")


_CSRF_CHECK = [Depends(_require_csrf_header)]


@router.head("/app/login/{token}")
@router.head("/admin/login/{token}")
async def check_link() -> Response:
    """Answer HEAD without using the link up, since link checkers ask this way."""
    return Response(headers=PAGE_HEADERS, media_type="text/html")


@router.get("/app/login/{token}")
async def follow_link(token: str, context: WithPageContext) -> Response:
    if signed_in := await _redeem(context, "app", token):
        return signed_in
    # It may have been someone else's link, so it must not lead to the inbox that is open here.
    caller = (await context.callers()).person
    locale = (
        await context.locale_for(caller.recipient) if caller else context.locale_for_anonymous()
    )
    name = caller and caller.recipient.shown_name
    return context.page("signed_out.html", locale, 401, link_is_used=True, name=name)


@router.get("/admin/login/{token}")
async def follow_console_link(token: str, context: WithPageContext) -> Response:
    if signed_in := await _redeem(context, "admin", token):
        return signed_in
    if (await context.callers()).key:
        return context.redirect("/admin/")
    return context.page("console_login.html", context.locale_for_operator(), 401, link_is_used=True)


@router.post("/admin/login", dependencies=_CSRF_CHECK)
async def sign_in_with_token(given: AdminToken, context: WithPageContext) -> Response:
    key = context.services.keys.find(given.token.strip())
    if key is None or not key.role.may(Permission.ADMINISTER):
        context.services.keys.note_refusal("console", client_of(context.request, context.services))
        raise Unauthorized("this is not the token of an admin key")
    now, lifetime = context.services.clock.now(), _session_lifetime(context)
    session = await context.services.store.write(
        lambda tx: tx.access_tokens.issue(TokenKind.SESSION, "", "", now, lifetime, key.digest)
    )
    return _with_cookie(Response(None, 204, PAGE_HEADERS), context, "admin", session, lifetime)


@router.post("/app/handover", status_code=201, dependencies=_CSRF_CHECK)
async def create_device_link(context: WithPageContext) -> SignInLink:
    """Create a sign-in link for another device, or a home-screen app with its own cookies.

    Its scope is when this session ends, so that no session can renew itself for ever.
    """
    await context.callers()  # It refuses a page that was made for someone else.
    cookie, now = context.request.cookies.get(SESSION_COOKIE, ""), context.services.clock.now()

    def work(tx: Transaction) -> str:
        own = tx.access_tokens.find(TokenKind.SESSION, cookie, now)
        if own is None or not own.recipient:
            raise Unauthorized("this needs a recipient's session")
        scope = str(own.expires_at)
        tx.access_tokens.revoke_links(TokenKind.SIGN_IN, own.tenant, own.recipient, scope)
        return tx.access_tokens.issue(
            TokenKind.SIGN_IN, own.tenant, own.recipient, now, DEVICE_LINK_SECONDS, scope
        )

    token = await context.services.store.write(work)
    return SignInLink(url=f"{context.services.current.renderer.public_url}/app/login/{token}")


@router.post("/app/logout", dependencies=_CSRF_CHECK)
async def sign_out(context: WithPageContext) -> Response:
    await context.callers()  # It refuses a page that was made for someone else.
    return await _end_session(context, "app")


@router.post("/admin/logout", dependencies=_CSRF_CHECK)
async def sign_out_of_console(context: WithPageContext) -> Response:
    return await _end_session(context, "admin")


async def _redeem(context: PageContext, area: Area, token: str) -> Response | None:
    store, now = context.services.store, context.services.clock.now()
    # Read first, so that anonymous guesses cost no writes.
    link = await store.read(lambda tx: tx.access_tokens.find(TokenKind.SIGN_IN, token, now))
    if link is None or bool(link.recipient) != (area == "app"):
        return None
    lifetime, scope = _session_lifetime(context), link.scope
    if link.recipient and link.scope:
        lifetime, scope = min(lifetime, float(link.scope) - now), ""

    def work(tx: Transaction) -> str | None:
        person = tx.recipients.get(link.tenant, link.recipient)
        may_enter = area == "admin" or (person is not None and person.active)
        if (
            not may_enter
            or lifetime <= 0
            or not tx.access_tokens.redeem(TokenKind.SIGN_IN, token, now)
        ):
            return None
        return tx.access_tokens.issue(
            TokenKind.SESSION, link.tenant, link.recipient, now, lifetime, scope
        )

    if session := await store.write(work):
        return _with_cookie(context.redirect(f"/{area}/"), context, area, session, lifetime)
    return None


async def _end_session(context: PageContext, area: Area) -> Response:
    cookie, now = context.request.cookies.get(_COOKIES[area], ""), context.services.clock.now()
    store = context.services.store
    own = await store.read(lambda tx: tx.access_tokens.find(TokenKind.SESSION, cookie, now))
    if own and own.recipient:
        await store.write(lambda tx: sessions.sign_out(tx, own.tenant, own.recipient, own.id))
    elif own:
        await store.write(lambda tx: tx.access_tokens.revoke(own.tenant, "", own.id))
    return _with_cookie(Response(None, 204, PAGE_HEADERS), context, area, "", 0)


def _session_lifetime(context: PageContext) -> float:
    return context.services.current.setup.config.web.session_lifetime


def _with_cookie(
    response: Response, context: PageContext, area: Area, session: str, lifetime: float
) -> Response:
    response.set_cookie(
        _COOKIES[area],
        session,
        max_age=round(lifetime),
        path=context.prefix or "/",
        secure=context.is_secure,
        httponly=True,
        samesite="lax",
    )
    return response
