"""Finds the address of a request's client, also behind a reverse proxy."""

from ipaddress import ip_address

from starlette.requests import Request

from daemon.api.services import Services
from daemon.config.settings import networks_with


def client_of(request: Request, services: Services) -> str | None:
    """Return the nearest address that is not of a proxy in `server.forwarded_for_from`.

    Each proxy adds its peer to the end of `X-Forwarded-For`. What comes before the first
    address that is no proxy's was written by the client, and is never read.
    """
    if request.client is None:
        return None
    proxies = services.current.setup.config.server.forwarded_for_from
    client = request.client.host
    entries = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
    while entries and networks_with(client, proxies):
        try:
            # An IPv6 zone may be any text, which must not reach the log.
            client = str(ip_address(entries.pop().partition("%")[0].strip()))
        except ValueError:
            break
    return client
