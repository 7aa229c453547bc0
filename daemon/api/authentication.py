"""Finds out who is calling, from a token, a cookie, a ticket, a proxy or the control socket."""

from typing import NamedTuple
from urllib.parse import quote

from starlette.requests import Request

from daemon.api.client_address import client_of
from daemon.api.problems import Unauthorized
from daemon.api.services import Services
from daemon.config.settings import networks_with
from daemon.model.access import AccessToken, Key, Permission, Role, TokenKind
from daemon.model.errors import Forbidden
from daemon.model.event import DEFAULT_TENANT
from daemon.model.recipient import Recipient
from daemon.store import Transaction

SESSION_COOKIE = "tidings_session"
CONSOLE_COOKIE = "tidings_console"
CSRF_HEADER = "Tidings-Page"
PERSON_HEADER = "Tidings-Person"
"""Whom a page was made for. Its browser's cookie may have become someone else's since."""
CONSOLE_TAG = "console"
STREAM_PATH = "/v1/inbox/stream"
CONTROL = "tidings.control"
"""The key of a request's scope that says it came through the control socket."""


class Person(NamedTuple):
    recipient: Recipient
    session_id: int | None
    """`None` if a trusted proxy authenticated them."""


class Callers(NamedTuple):
    """The key and the person behind a request. One browser may be signed in as both."""

    key: Key | None = None
    person: Person | None = None


CONTROL_KEY = Key("(control socket)", Role.ADMIN, DEFAULT_TENANT, "control")


def tag_of(person: Recipient) -> str:
    """Return the value of `PERSON_HEADER` that stands for this person."""
    return f"{quote(person.tenant, safe='')}/{quote(person.id, safe='')}"


class Authenticator:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def identify(self, request: Request) -> Callers:
        if request.scope.get(CONTROL):
            return Callers(CONTROL_KEY)
        if (token := bearer_token(request.headers.get("authorization", ""))) is not None:
            if key := self._services.keys.find(token):
                return Callers(key)
            if not (person := await self._person_with(TokenKind.SESSION, token)):
                self._services.keys.note_refusal("api", client_of(request, self._services))
            return Callers(person=person)
        if request.scope["path"] == STREAM_PATH and (ticket := request.query_params.get("ticket")):
            return Callers(person=await self._person_with(TokenKind.TICKET, ticket))
        callers = await self.identify_browser(request)
        # A browser adds cookies and proxy logins to requests that other sites make it send. It
        # adds a header of their choosing only after a preflight, and ours allows no credentials.
        is_change = request.method not in ("GET", "HEAD")
        if any(callers) and is_change and CSRF_HEADER not in request.headers:
            raise Forbidden(f"a change made with a cookie needs the header {CSRF_HEADER}")
        return callers

    async def identify_browser(self, request: Request) -> Callers:
        """Return the callers by cookie or proxy header. A change also needs the CSRF check."""
        key, person = None, None
        if token := request.cookies.get(CONSOLE_COOKIE):
            key = await self._console_key(token)
        if name := self._proxy_user(request):
            tenant = self._services.current.setup.config.web.proxy_tenant
            found = await self._services.store.read(lambda tx: tx.recipients.get(tenant, name))
            person = Person(found, None) if found and found.active else None
        elif token := request.cookies.get(SESSION_COOKIE):
            person = await self._person_with(TokenKind.SESSION, token)
        return _for_page(request, Callers(key, person))

    def _proxy_user(self, request: Request) -> str | None:
        web = self._services.current.setup.config.web
        names = request.headers.getlist(web.user_header)
        if len(names) != 1 or request.client is None:
            return None
        is_proxy = networks_with(request.client.host, web.trusted_proxies)
        return header_text(names[0]) if is_proxy else None

    async def _console_key(self, token: str) -> Key | None:
        now = self._services.clock.now()
        found = await self._services.store.read(
            lambda tx: tx.access_tokens.find(TokenKind.SESSION, token, now)
        )
        if found is None or found.recipient:
            return None
        if found.scope == CONTROL_KEY.digest:
            return CONTROL_KEY
        key = self._services.keys.find_by_digest(found.scope)
        return key if key and key.role.may(Permission.ADMINISTER) else None

    async def _person_with(self, kind: TokenKind, token: str) -> Person | None:
        now = self._services.clock.now()

        def read(tx: Transaction) -> Person | None:
            found = tx.access_tokens.find(kind, token, now)
            recipient = found and tx.recipients.get(found.tenant, found.recipient)
            if found is None or not recipient or not recipient.active:
                return None
            person = Person(recipient, _session_of(found))
            return person if is_signed_in(tx, person, now) else None

        return await self._services.store.read(read)


def _for_page(request: Request, callers: Callers) -> Callers:
    """Keep only the caller for whom the asking page was made, if it says so."""
    tag = request.headers.get(PERSON_HEADER) or request.query_params.get("person")
    if tag == CONSOLE_TAG:
        return Callers(callers.key)
    if tag and callers.person and tag != tag_of(callers.person.recipient):
        raise Unauthorized("this browser has signed in as someone else since the page was loaded")
    return Callers(person=callers.person) if tag else callers


def _session_of(found: AccessToken) -> int | None:
    return found.id if found.kind is TokenKind.SESSION else int(found.scope or 0) or None


def is_signed_in(tx: Transaction, person: Person, now: float) -> bool:
    if person.session_id is not None and not tx.access_tokens.is_valid(person.session_id, now):
        return False
    current = tx.recipients.get(person.recipient.tenant, person.recipient.id)
    return current is not None and current.active


def bearer_token(authorization: str) -> str | None:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def header_text(value: str) -> str:
    """Decode a header as UTF-8, which clients send; the server decodes it as Latin-1."""
    return value.encode("latin-1").decode(errors="replace")
