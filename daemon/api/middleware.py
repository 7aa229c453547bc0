"""The middleware of every request: the path prefix, CORS, authentication and the audit."""

from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import unquote, urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from daemon.api.audit import with_audit
from daemon.api.authentication import Authenticator
from daemon.api.authorization import CALLERS, require
from daemon.api.bodies import ADMISSION, BodyAdmission
from daemon.api.compat.protocols import handle_compat
from daemon.api.problems import Unauthorized, problem_of
from daemon.api.services import Services
from daemon.model.access import Permission

Shortcut = Callable[[Request, Services], Awaitable[Response]]

OPENAPI_PATH = "/openapi.json"
PROTECTED_PATHS = ("/v1/", "/metrics", OPENAPI_PATH)
_OUR_ROOTS = ("/v1", "/app", "/admin")
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "3600",
}


class RequestMiddleware:
    """Requires a valid credential under `PROTECTED_PATHS`, before any body is read.

    Routes elsewhere (health, pages) and other products' protocols authenticate for themselves.
    """

    def __init__(
        self,
        inner: ASGIApp,
        services: Services,
        authenticator: Authenticator,
        shortcuts: Mapping[tuple[str, str], Shortcut],
    ) -> None:
        self._inner = inner
        self._services = services
        self._authenticator = authenticator
        self._shortcuts = shortcuts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._strip_prefix(scope)
        request = Request(scope, receive)
        origin = request.headers.get("origin")
        if origin in self._services.current.setup.config.web.allow_origins:
            send = _with_cors_headers(origin or "", send)
            if scope["method"] == "OPTIONS":
                return await Response(None, 204, _PREFLIGHT)(scope, receive, send)
        admission = scope[ADMISSION] = BodyAdmission(self._services)
        try:
            try:
                handler = await self._handler_for(request)
            except Exception as error:
                handler = problem_of(error)
            if handler is self._inner and scope["method"] != "GET":
                send = with_audit(scope, self._services, send)
            return await handler(scope, receive, send)
        finally:
            if admission.holds_anything:
                await admission.exits.aclose()

    async def _handler_for(self, request: Request) -> ASGIApp:
        scope = request.scope
        shortcut = self._shortcuts.get((scope["method"], scope["path"]))
        if not shortcut and (response := handle_compat(request, self._services)):
            return await response
        if scope["path"].startswith(PROTECTED_PATHS):
            scope[CALLERS] = await self._authenticator.identify(request)
            if not any(scope[CALLERS]):
                raise Unauthorized("this needs a valid token: Authorization: Bearer TOKEN")
            if scope["path"] == OPENAPI_PATH and not scope[CALLERS].person:
                require(request, Permission.PUBLISH)  # Its route takes no dependency.
        if shortcut:
            return await shortcut(request, self._services)
        return self._inner

    def _strip_prefix(self, scope: Scope) -> None:
        """Remove the path of `server.public_url`, which a proxy may or may not pass on."""
        prefix = unquote(urlsplit(self._services.current.renderer.public_url).path)
        if prefix and prefix not in _OUR_ROOTS and f"{scope['path']}/".startswith(f"{prefix}/"):
            scope["path"] = scope["path"].removeprefix(prefix) or "/"


def _with_cors_headers(origin: str, send: Send) -> Send:
    added = [(b"access-control-allow-origin", origin.encode()), (b"vary", b"Origin")]

    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], *added]
        await send(message)

    return send_with_headers
