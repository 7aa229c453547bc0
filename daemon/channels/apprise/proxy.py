"""Leads Apprise's requests through a channel's proxy. Apprise itself has only the environment's."""

import sys
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import apprise
import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import NewConnectionError, ProxyError

from daemon.channels import Proxy, ProxyFailure

_in_use: ContextVar[tuple[Proxy, list[ProxyFailure]]] = ContextVar("apprise_proxy")
_direct = HTTPAdapter.send


def can_use_proxy(service: apprise.NotifyBase) -> bool:
    """Return whether it connects by `requests`. Mail, MQTT and XMPP have sockets of their own."""
    modules = (sys.modules[each.__module__] for each in type(service).__mro__)
    return any(hasattr(module, "requests") for module in modules if "plugins." in module.__name__)


def use_proxy(proxy: Proxy | None) -> list[ProxyFailure]:
    """Send this thread's requests through `proxy`. Returns a list that gathers its failures."""
    failures: list[ProxyFailure] = []
    if proxy:
        _in_use.set((proxy, failures))
    return failures


def _url_of(proxy: Proxy) -> str:
    login = f"{quote(proxy.username, safe='')}:{quote(proxy.password, safe='')}@"
    return f"{'socks5h' if proxy.is_socks else 'http'}://{login.removeprefix(':@')}{proxy.address}"


def _send(adapter: HTTPAdapter, request: Any, *arguments: Any, **options: Any) -> requests.Response:
    if (in_use := _in_use.get(None)) is None:
        return _direct(adapter, request, *arguments, **options)
    proxy, failures = in_use
    options["proxies"] = {"all": _url_of(proxy)}
    try:
        response = _direct(adapter, request, *arguments, **options)
    except requests.ConnectionError as error:
        # Apprise logs no cause, and that of `requests` quotes the URL.
        cause = getattr(error.args[0], "reason", None)
        if isinstance(cause, ProxyError | NewConnectionError):
            failures.append(ProxyFailure(proxy, "it is down, or has refused"))
        raise
    if response.status_code == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        failures.append(ProxyFailure(proxy, "HTTP 407"))
    return response


HTTPAdapter.send = _send  # type: ignore[method-assign, assignment]
