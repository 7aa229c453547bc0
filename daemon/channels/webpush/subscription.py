"""A browser's subscription: where to send, and the keys to encrypt for.

Its endpoint is a URL that a user chose, and also a credential. So it must be on the list of push
services, and no error here quotes more of it than the origin.
"""

import base64
import json
import re
from collections.abc import Collection
from typing import NamedTuple, Self

from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import BaseModel, Field, ValidationError
from pywebpush import WebPusher

# Narrower than any URL parser, so that the HTTP client cannot read another host out of it:
# no login, backslash, fragment, space or character outside ASCII.
_URL = re.compile(
    r"(https?)://([a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?"
    r"((?:[/?][\w.~:/?@!$&()*+,;=%-]*)?)",
    re.ASCII | re.IGNORECASE,
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_KNOWN_SERVICES = re.compile(
    r"https://(fcm\.googleapis\.com|android\.googleapis\.com|jmt17\.google\.com"
    r"|updates\.push\.services\.mozilla\.com"
    r"|[a-z0-9.-]+\.push\.apple\.com|[a-z0-9.-]+\.notify\.windows\.com)"
)


def split_url(url: str) -> tuple[str, str] | None:
    """Return the origin in its usual spelling and the rest unchanged; `None` if it is no URL."""
    if not (match := _URL.fullmatch(url)):
        return None
    scheme, host, port, rest = match.groups()
    origin = f"{scheme}://{host}".lower()
    if port is None or int(port) == _DEFAULT_PORTS[scheme.lower()]:
        return origin, rest
    return (f"{origin}:{int(port)}", rest) if 0 < int(port) < 65536 else None


def to_base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _decode_key(name: str, text: str, length: int) -> bytes:
    text = text.rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise ValueError(f"keys.{name} is not base64url") from None
    if len(key) != length:
        raise ValueError(f"keys.{name} must be {length} bytes, not {len(key)}")
    return key


class _Keys(BaseModel):
    p256dh: str
    auth: str


class _Document(BaseModel):
    endpoint: str = Field(max_length=4096)
    keys: _Keys


class Subscription(NamedTuple):
    """A parsed `PushSubscription`."""

    origin: str
    endpoint: str
    keys: dict[str, str]

    @classmethod
    def parse(cls, address: str) -> Self:
        """Parse the JSON of a `PushSubscription`, without checking its origin or its keys."""
        try:
            document = _Document.model_validate_json(address)
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"])) or "not a PushSubscription"
            raise ValueError(f"{field}: {problem['msg']}") from None
        if not (parts := split_url(document.endpoint)):
            raise ValueError("endpoint must be a plain https URL, without a login or a fragment")
        keys = {"p256dh": document.keys.p256dh, "auth": document.keys.auth}
        return cls(parts[0], "".join(parts), keys)

    def check_origin(self, allow_origins: Collection[str]) -> None:
        if self.origin in allow_origins or _KNOWN_SERVICES.fullmatch(self.origin):
            return
        if self.origin.endswith("//permanently-removed.invalid"):
            raise ValueError("the browser has withdrawn this endpoint; subscribe again")
        raise ValueError(
            f"endpoint: {self.origin} is not a known push service, nor in `allow_origins`"
        )

    def encrypt(self, payload: bytes) -> bytes:
        """Return `payload` encrypted for this browser, as `aes128gcm`."""
        pusher = WebPusher({"endpoint": self.endpoint, "keys": self.keys})
        body: bytes = pusher.encode(payload)["body"]
        return body

    def to_address(self) -> str:
        """Check the keys, and return the one spelling that is stored."""
        point = _decode_key("p256dh", self.keys["p256dh"], 65)
        auth = _decode_key("auth", self.keys["auth"], 16)
        try:
            ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        except ValueError:
            raise ValueError("keys.p256dh is not a point on the P-256 curve") from None
        keys = {"p256dh": to_base64url(point), "auth": to_base64url(auth)}
        return json.dumps({"endpoint": self.endpoint, "keys": keys}, separators=(",", ":"))
