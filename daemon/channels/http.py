"""HTTP for channels: the client they are given, and the usual reading of an answer."""

import time
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

from daemon.config.redaction import describe_error
from daemon.model.outcome import Outcome, Scope

if TYPE_CHECKING:
    import httpx

_QUOTED_CHARACTERS = 300
# Answers that blame the request's content. Any other 4xx is a wrong URL or credential.
_BAD_MESSAGE = (400, 413, 415, 422)


def make_client() -> "httpx.AsyncClient":
    # Imported here so that a daemon that only sends mail never loads them.
    import httpx
    from httpx_aiohttp import AiohttpTransport

    # aiohttp's pool is several times faster than httpcore's, which also loses a slot for good
    # when a waiting request is cancelled. The channel's concurrency and timeout are the limits.
    transport = AiohttpTransport(limits=httpx.Limits(max_connections=None, keepalive_expiry=15))
    return httpx.AsyncClient(
        transport=transport, timeout=None, trust_env=False, headers={"User-Agent": "Tidings"}
    )


def retry_after(response: "httpx.Response") -> float | None:
    """The seconds that `Retry-After` asks for, whether it gives a number or a date."""
    value = response.headers.get("Retry-After", "").strip()
    if value.isascii() and value.isdigit():
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None


def outcome_of_response(response: "httpx.Response", *, hint: str = "") -> Outcome:
    """What a status code means for most APIs. `hint` names the settings behind URL and login."""
    status = response.status_code
    if response.is_success:
        return Outcome.sent(f"HTTP {status}")
    words = response.text
    if len(path := response.request.url.raw_path.decode()) > 1:
        words = words.replace(path, "/…").replace(response.request.url.path, "/…")
    detail = f"HTTP {status} {' '.join(words.split())[:_QUOTED_CHARACTERS]}".strip()
    if status == 429:
        return Outcome.throttled(detail, wait=retry_after(response), scope=Scope.SERVICE)
    if status in _BAD_MESSAGE:
        return Outcome.rejected(detail)
    return Outcome.channel_fault(
        detail, wait=retry_after(response), scope=Scope.SERVICE, hint=hint if status < 500 else ""
    )


def outcome_of_error(error: Exception, *, hint: str = "") -> Outcome:
    """A request that got no answer."""
    import aiohttp

    # The transport calls a line that was cut after the request a ConnectError too.
    never_left = isinstance(
        error.__cause__, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
    )
    return Outcome.channel_fault(describe_error(error), hint=hint, uncertain=not never_left)
