"""The settings of a Web Push channel."""

import re
from typing import Annotated

from pydantic import AfterValidator, field_validator

from daemon.channels import DeviceChannelSettings, Duration, OneOrMany
from daemon.channels.webpush.subscription import split_url

_SUBJECT = re.compile(
    r"mailto:[^\s@<>,]+@(?P<domain>[\w.-]+)|https://(?P<host>[\w.-]+)(:[0-9]+)?(/\S*)?"
)
_PRIVATE_ENDINGS = ("localhost", "invalid", "local")


def _subject(value: str) -> str:
    match = _SUBJECT.fullmatch(value.strip())
    if not match:
        raise ValueError('must read like "mailto:ops@example.org" or "https://example.org"')
    host = (match["domain"] or match["host"]).lower().rstrip(".")
    name, _, ending = host.rpartition(".")
    if not name or ending in _PRIVATE_ENDINGS or ending.isdigit():
        raise ValueError(
            f"Apple's push service refuses a contact at {host}; give one at a public domain"
        )
    return match[0]


def _origin(value: str) -> str:
    parts = split_url(value.strip())
    if not parts or parts[1] not in ("", "/"):
        raise ValueError('must be a scheme, a host and maybe a port: "https://push.example.org"')
    return parts[0]


class WebPushSettings(DeviceChannelSettings):
    subject: Annotated[str, AfterValidator(_subject)]
    """How a push service can reach the operator: a `mailto:` or `https:` URL."""
    allow_origins: Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], OneOrMany] = ()
    """Push services to accept beside those of Google, Mozilla, Apple and Microsoft."""
    ttl: Duration = 5 * 86400.0
    """How long a push service keeps a message for an offline device: as long as retries last."""

    @field_validator("to")
    @classmethod
    def _has_no_own_addresses(cls, to: tuple[str, ...]) -> tuple[str, ...]:
        if to:
            raise ValueError("Web Push has no addresses of its own: recipients subscribe devices")
        return to
