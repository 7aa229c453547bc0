"""Keeps secrets out of logs, stored errors and replies.

The set is process-wide on purpose: a secret that a reload replaced is still a secret, and any
library may quote one in an exception.
"""

import re
from urllib.parse import quote

# Hiding a shorter one would garble ordinary words, and so give it away.
_SHORTEST = 4
_URL = re.compile(r"\b([a-z][a-z0-9+.-]{0,20}://)(?:[^\s/@]*@)?([^\s/?#'\"]*)[^\s'\"]*", re.I)

_secrets: tuple[str, ...] = ()


def remember_secret(secret: str) -> None:
    global _secrets
    if len(secret) >= _SHORTEST and secret not in _secrets:
        spellings = {*_secrets, secret, quote(secret, safe="")}
        _secrets = tuple(sorted(spellings, key=len, reverse=True))


def redact(text: str) -> str:
    """Return `text` without any known secret, or the lone surrogates that cannot be stored."""
    for secret in _secrets:
        text = text.replace(secret, "[secret]")
    return text.encode(errors="replace").decode()


def describe_error(error: BaseException) -> str:
    """Return an exception as one line. URLs keep only their host: a path may be a credential."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    words = _URL.sub(r"\1\2", redact(str(error)))
    return f"{type(error).__name__}: {words}" if words else type(error).__name__
