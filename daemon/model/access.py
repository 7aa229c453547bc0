"""Who is calling."""

from enum import StrEnum
from typing import NamedTuple

ANY_TENANT = "*"


class Role(StrEnum):
    PUBLISH = "publish"
    APP = "app"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return _ORDER.index(self) >= _ORDER.index(other)


_ORDER = tuple(Role)


class TokenKind(StrEnum):
    SESSION = "session"
    SIGN_IN = "sign_in"
    """A one-time link that opens a session."""
    TICKET = "ticket"
    """Opens the live stream for a minute, where a browser cannot send a header."""
    CONNECT = "connect"
    """Brings an address back from a channel, once."""


class AccessToken(NamedTuple):
    """A stored token. Without a recipient it is for the console."""

    id: int
    kind: TokenKind
    tenant: str
    recipient: str
    created_at: float
    expires_at: float
    scope: str = ""
    """What it is tied to: a ticket's session, a connect code's channel, a console's admin key."""
