"""Everything that the shop sends. The words are in types/shop.toml."""

import json
import os
import secrets
import time
from typing import Any
from urllib.request import Request, urlopen

TIDINGS = os.environ.get("TIDINGS_URL", "http://127.0.0.1:8470")
APP_TOKEN = os.environ["TIDINGS_TOKEN"]
DAY = 86400


def call(tenant: str | None, method: str, path: str, body: object = None) -> Any:
    """Make a request for a tenant. The app key stays on the server."""
    headers = {"Authorization": f"Bearer {APP_TOKEN}", "Content-Type": "application/json"}
    headers |= {"Tidings-Tenant": tenant} if tenant else {}
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(TIDINGS + path, data, headers, method=method), timeout=10) as reply:
        return json.load(reply)


def session_token(tenant: str, user: str) -> str:
    """Return a token for their browser, or "" while the daemon is down: the shop works without."""
    try:
        return str(call(tenant, "POST", f"/v1/recipients/{user}/sessions", {})["token"])
    except OSError:
        return ""


def save_customer(tenant: str, user: str, name: str, email: str, language: str) -> None:
    profile = {
        "name": name,
        "language": language,
        "addresses": {"email": email},
        "attributes": {"points": 1250},
        "groups": ["customers"],
    }
    call(tenant, "PUT", f"/v1/recipients/{user}", profile)


def confirm_order(tenant: str, user: str) -> None:
    payload = {"total": 19.5, "arrives": time.time() + DAY}
    call(tenant, "POST", "/v1/events", {"type": "order.shipped", "to": user, "payload": payload})


def send_reset_link(tenant: str, user: str) -> None:
    payload = {"token": secrets.token_urlsafe()}  # A real shop would store its hash.
    call(tenant, "POST", "/v1/events", {"type": "account.reset", "to": user, "payload": payload})


def invite(tenant: str, user: str, email: str, language: str) -> None:
    event = {
        "type": "account.invite",
        "to": [{"email": email, "language": language}],
        "actor": user,
        "payload": {"token": secrets.token_urlsafe()},
    }
    call(tenant, "POST", "/v1/events", event)


def announce_sale(tenant: str) -> None:
    """Tell those who are customers a minute from now."""
    call(tenant, "POST", "/v1/events", {"type": "sale.started", "send_at": time.time() + 60})
