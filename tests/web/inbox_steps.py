"""Steps that the tests of the inbox page and the widget share."""

import socket
from contextlib import contextmanager

from tests.support.shop import SHOP_TOKEN

PEOPLE = {"ana": {"name": "Ana"}, "ben": {"name": "Ben"}}
KEYS = {"shop": {"token": SHOP_TOKEN, "role": "app"}}
ALERTS = {"types": "alert", "to": ["ana", "ben"], "escalate": [{"after": "10m", "to": "lea"}]}


def titles(page):
    return page.locator(".title")


def row(page, text):
    return page.locator(".row", has_text=text)


async def token_of(daemon, name):
    return (await daemon.post(f"/v1/recipients/{name}/sessions"))["token"]


async def allow(site, daemon, origin):
    site.configure(web={"allow_origins": [origin]})
    await daemon.post("/v1/reload")


@contextmanager
def kept_address():
    """An address that a daemon can listen on again after a restart, since no other test gets it."""
    with socket.socket() as keeper:
        keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        keeper.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{keeper.getsockname()[1]}"
