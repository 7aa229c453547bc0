"""HTTP for channels: their client, and the outcome that a response usually means."""

import logging
import re
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

from daemon.channels.answers import with_bounded_body
from daemon.config.redaction import describe_error, redact
from daemon.model.outcome import Outcome, Scope
from daemon.model.text import cut_middle

if TYPE_CHECKING:
    import ssl

    import httpx

_QUOTED_CHARACTERS = 300
_LONGEST_WAIT = 86400.0
# Answers that blame the request's content. Any other 4xx is a wrong URL or credential.
BAD_MESSAGE_STATUSES = (400, 413, 415, 422)
_WORD = re.compile(r"[^\s\"'<>,{}()]+")
# A word with this many characters in a row from a credential is taken for an echo of it.
_ECHO = 6


def make_client() -> "httpx.AsyncClient":
    """Return a client without redirects, cookies, proxies or a timeout of its own."""
    # Imported here so that a daemon that only sends mail never loads them.
    import aiohttp
    import httpx
    from httpx_aiohttp import AiohttpTransport

    class Transport(AiohttpTransport):
        async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
            if request.url.userinfo:  # by now a header as well, and aiohttp refuses to have both
                request.url = request.url.copy_with(userinfo=b"")
            try:
                response = await super().handle_async_request(request)
            except aiohttp.ClientResponseError:  # no httpx error, and it quotes the URL
                raise httpx.RemoteProtocolError("the answer was not HTTP") from None
            return await with_bounded_body(response, request)

    class NoCookies(httpx.Cookies):
        def extract_cookies(self, response: httpx.Response) -> None:
            """Ignore cookies: no send depends on an earlier one, and parsing them is slow."""

    class Client(httpx.AsyncClient):
        cookies = NoCookies()  # type: ignore[override]

    logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs every URL in full
    # aiohttp's pool is several times faster than httpcore's, which also loses a slot for good
    # when a waiting request is cancelled. The channel's concurrency and timeout are the limits.
    limits = httpx.Limits(max_connections=None, keepalive_expiry=15)
    transport = Transport(verify=_tls_context(), limits=limits)
    headers = {"User-Agent": "Tidings", "Accept-Encoding": "gzip"}
    return Client(transport=transport, timeout=None, trust_env=False, headers=headers)


@cache
def _tls_context() -> "ssl.SSLContext":
    """Return the TLS context that all clients share, since its certificates take a megabyte."""
    import httpx

    return httpx.create_ssl_context()


def retry_after(response: "httpx.Response") -> float | None:
    """Return the seconds that `Retry-After` asks for, as a number or a date, up to a day.

    Zero counts as no answer: a throttled attempt is free, so "at once" would be a busy loop.
    """
    value = response.headers.get("Retry-After", "").strip()
    seconds = 0.0
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        seconds = float(value)
    elif date := parsedate_tz(value):
        with suppress(ValueError, OverflowError):
            seconds = mktime_tz(date) - time.time()
    return min(seconds, _LONGEST_WAIT) if seconds > 0 else None


def quote_answer(words: str, *private: str) -> str:
    """Return a provider's answer as one short line, without secrets or any echo of `private`."""
    spellings = " ".join([*private, *map(unquote, private)]).lower()
    pieces = set(re.split(r"[\s/?&=:@]", spellings)) - {""}

    def mask(match: re.Match[str]) -> str:
        word = match[0].lower()
        runs = (word[start : start + _ECHO] for start in range(len(word) - _ECHO + 1))
        echoes = any(run in spellings for run in runs)
        return "…" if echoes or pieces.intersection(re.split(r"[\\/?&=:@.]", word)) else match[0]

    line = " ".join(cut_middle(redact(words), 4 * _QUOTED_CHARACTERS).split())
    return cut_middle(_WORD.sub(mask, line), _QUOTED_CHARACTERS)


def describe_response(response: "httpx.Response", words: str = "") -> str:
    """Return the status and `words` (else the body), without any echo of path, query or login."""
    request = response.request
    private = request.url.raw_path.decode(), request.headers.get("Authorization", "")
    return f"HTTP {response.status_code} {quote_answer(words or response.text, *private)}".strip()


def outcome_of_response(response: "httpx.Response", *, hint: str = "") -> Outcome:
    """Return what the status means for most APIs. `hint` names the settings for URL and login."""
    status = response.status_code
    if response.is_success:
        return Outcome.sent(f"HTTP {status}")
    return outcome_of_refusal(response, describe_response(response), hint=hint)


def outcome_of_refusal(response: "httpx.Response", detail: str, *, hint: str = "") -> Outcome:
    """Return the outcome of a failed response, with the caller's own `detail`."""
    status = response.status_code
    if status == 429:
        return Outcome.throttled(detail, wait=retry_after(response), scope=Scope.SERVICE)
    if status in BAD_MESSAGE_STATUSES:
        return Outcome.rejected(detail)
    return Outcome.channel_fault(
        detail, wait=retry_after(response), scope=Scope.SERVICE, hint=hint if status < 500 else ""
    )


def outcome_of_error(error: Exception, *, hint: str = "") -> Outcome:
    """Return the channel fault for a request that got no response."""
    import aiohttp

    # The transport calls a line that was cut after the request a ConnectError too.
    cause = error.__cause__
    never_left = isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
    # Half an answer is quoted in the error, headers and all.
    cut = isinstance(cause, aiohttp.ServerDisconnectedError)
    detail = "the connection was closed before the answer" if cut else describe_error(error)
    return Outcome.channel_fault(detail, hint=hint, uncertain=not never_left)
