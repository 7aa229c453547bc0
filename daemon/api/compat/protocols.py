"""Dispatches a request to the compatible protocol that its method and path name."""

import re
from collections.abc import Awaitable

from starlette.requests import Request
from starlette.responses import Response

from daemon.api.compat import alerts, apprise, gotify, mail, ping, prometheus, slack, uptime_kuma
from daemon.api.compat.call import Call
from daemon.api.compat.ntfy import routes as ntfy
from daemon.api.services import Services

# ntfy is last: to it, nearly any path is a topic.
_PROTOCOLS = (
    alerts.PROTOCOL,
    prometheus.PROTOCOL,
    uptime_kuma.PROTOCOL,
    ping.PROTOCOL,
    mail.PROTOCOL,
    gotify.PROTOCOL,
    apprise.PROTOCOL,
    slack.PROTOCOL,
    ntfy.PROTOCOL,
)
_ROUTES = [
    (methods.split(), re.compile(pattern), handler, protocol)
    for protocol in _PROTOCOLS
    for methods, pattern, handler in protocol.routes
]
_NATIVE_PATHS = re.compile(
    r"/(app|admin)/.*|/(healthz|metrics|openapi\.json)|/v1(?!/(inbound/|ping/|account|health$|version$))(/.*)?",
    re.DOTALL,
)


def handle_compat(request: Request, services: Services) -> Awaitable[Response] | None:
    """Return the protocol's response to await, or `None` for our own API and pages."""
    if _NATIVE_PATHS.fullmatch(request.scope["path"]):
        return None
    # Senders join the URL they were given and a path without minding the slashes.
    path = "/" + "/".join(filter(None, request.scope["path"].split("/")))
    for methods, pattern, handler, protocol in _ROUTES:
        if request.method in methods and (found := pattern.fullmatch(path)):
            return protocol.handle(handler, Call(request, found.groupdict(), services))
    return None
