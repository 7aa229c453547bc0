"""The outcome that an HTTP response, or the lack of one, usually means for a channel."""

import re
import ssl
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING
from urllib.parse import unquote

from daemon.channels.sockets import ProxyFailure
from daemon.config.redaction import describe_error, redact
from daemon.model.outcome import Outcome, Scope
from daemon.model.text import cut_middle

if TYPE_CHECKING:
    import httpx

_QUOTED_CHARACTERS = 300
_LONGEST_WAIT = 86400.0
# Answers that blame the request's content. Any other 4xx is a wrong URL or credential.
BAD_MESSAGE_STATUSES = (400, 413, 415, 422)
_WORD = re.compile(r"[^\s\"'<>,{}()]+")
# A word with this many characters in a row from a credential is taken for an echo of it.
_ECHO = 6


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
    import httpx

    if isinstance(error, httpx.ProxyError):
        return Outcome.channel_fault(redact(str(error)), hint=ProxyFailure.hint)
    # The transport calls a line that was cut after the request a ConnectError too.
    cause = error.__cause__
    never_left = isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
    # Behind a SOCKS proxy, a refused certificate is no error of the connector's.
    never_left |= isinstance(cause and cause.__cause__, ssl.SSLCertVerificationError)
    # Half an answer is quoted in the error, headers and all.
    cut = isinstance(cause, aiohttp.ServerDisconnectedError)
    detail = "the connection was closed before the answer" if cut else describe_error(error)
    return Outcome.channel_fault(detail, hint=hint, uncertain=not never_left)
