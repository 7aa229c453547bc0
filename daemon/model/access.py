"""Who is calling, and what they may do."""

import hashlib
from enum import StrEnum
from typing import NamedTuple

ANY_TENANT = "*"


class Permission(StrEnum):
    """Something that a key may do. The values complete "this key may not"."""

    PUBLISH = "send events"
    """Also to follow, cancel and acknowledge its own, and to read the catalog."""
    READ_HISTORY = "read events' text and people's addresses"
    """Of its whole tenant, with its dead letters."""
    STEER_EVENTS = "cancel, replay, resolve or mute the events of other keys"
    MANAGE_PEOPLE = "manage people, groups and subjects"
    PING = "ping heartbeats"
    READ_METRICS = "read the metrics"
    ADMINISTER = "administer the daemon"
    """Also to act in any tenant."""


class Role(StrEnum):
    """A named set of permissions. Nothing but `PERMISSIONS` says what a role may do."""

    PUBLISH = "publish"
    APP = "app"
    METRICS = "metrics"
    PING = "ping"
    ADMIN = "admin"

    def may(self, permission: Permission) -> bool:
        return permission in PERMISSIONS[self]


PERMISSIONS: dict[Role, frozenset[Permission]] = {
    Role.PUBLISH: frozenset({Permission.PUBLISH, Permission.PING}),
    Role.APP: frozenset(
        {
            Permission.PUBLISH,
            Permission.PING,
            Permission.READ_HISTORY,
            Permission.STEER_EVENTS,
            Permission.MANAGE_PEOPLE,
        }
    ),
    Role.METRICS: frozenset({Permission.READ_METRICS}),
    Role.PING: frozenset({Permission.PING}),
    Role.ADMIN: frozenset(Permission),
}


class Key(NamedTuple):
    """A key, as one of its tokens has shown it."""

    name: str
    role: Role
    tenant: str
    digest: str = ""
    """The hash of that token. A console session holds it, and so ends with the token."""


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


def token_digest(token: str) -> str:
    """Return the hash by which a token is known wherever it is stored or looked up."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
