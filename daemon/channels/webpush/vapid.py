"""VAPID: the key that subscriptions are tied to, and the tokens that are signed with it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)
from py_vapid import jwt

from daemon.channels import ChannelState
from daemon.channels.webpush.subscription import to_base64url

# Services refuse a token that ends more than a day ahead by their clock, and Apple wants few new
# ones. These leave six hours for our clock to be wrong in either direction.
_VALID_SECONDS = 12 * 3600
_USED_SECONDS = 6 * 3600
# Users choose the hosts under Apple's and Microsoft's domains, so there is no natural bound.
_MOST_TOKENS = 1000
_REFUSALS_TO_BLAME_TOKEN = 3


@dataclass(slots=True)
class Token:
    """The signed token for one push service, and how that service has answered it."""

    authorization: str
    signed_at: float
    accepted: bool = False
    _refused_for: set[str] = field(default_factory=set)

    def is_to_blame(self, endpoint: str, *, named: bool) -> bool:
        """Record a 401 or 403, and return whether the token caused it, not the subscription.

        Most services give the same status for a bad token as for a subscription that was made
        with another key. So unless the answer has `named` the token, it takes several
        subscriptions, and none that worked, to blame it.
        """
        if self.accepted:
            return False
        if len(self._refused_for) < _REFUSALS_TO_BLAME_TOKEN:
            self._refused_for.add(endpoint)
        return named or len(self._refused_for) == _REFUSALS_TO_BLAME_TOKEN


class Signer:
    """Signs and caches a VAPID token for each push service."""

    def __init__(
        self, key: ec.EllipticCurvePrivateKey, subject: str, now: Callable[[], float] = time.time
    ) -> None:
        self.public_key = to_base64url(
            key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        )
        self._key = key
        self._subject = subject
        self._now = now
        self._tokens: dict[str, Token] = {}

    @classmethod
    async def load(cls, state: ChannelState, subject: str) -> Self:
        """Return a signer with the stored key, made now if there is none. It must never change."""
        fresh = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
        )
        stored = await state.setdefault("vapid_key", fresh.decode())
        key = load_pem_private_key(stored.encode(), password=None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("the stored VAPID key is not a P-256 key")
        return cls(key, subject)

    def token_for(self, origin: str) -> Token:
        now = self._now()
        token = self._tokens.get(origin)
        if token is None or not 0 <= now - token.signed_at < _USED_SECONDS:
            if len(self._tokens) >= _MOST_TOKENS:
                self._tokens.clear()
            claims = {"aud": origin, "sub": self._subject, "exp": int(now) + _VALID_SECONDS}
            # Not `Vapid.sign`, whose checks refuse valid claims, such as a subject with a path.
            authorization = f"vapid t={jwt.sign(claims, self._key)},k={self.public_key}"
            token = self._tokens[origin] = Token(authorization, now)
        return token
