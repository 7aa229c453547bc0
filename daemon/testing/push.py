"""A stand-in for a push service and the browsers behind it.

It refuses whatever one of the real services refuses, with Apple's words for the reason. It also
refuses what they would accept but no browser could decrypt.
"""

import base64
import json
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import http_ece
from aiohttp import web
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from daemon.testing.webhook import ScriptedStandIn

_AUTHORIZATION = re.compile(r"vapid t=([\w-]+)\.([\w-]+)\.([\w-]+), ?k=([\w-]+)")
_CONTACT = re.compile(r"(mailto:[^@\s]+@|https://)([\w-]+\.)+(?!(invalid|localhost)\b)\w+([:/].*)?")
_HEADER_BYTES = 86  # salt, record size and the sender's key


@dataclass(frozen=True, slots=True)
class ReceivedPush:
    endpoint: str
    payload: dict[str, Any]
    headers: Mapping[str, str]
    claims: dict[str, Any]
    """Those of the VAPID token."""


@dataclass(slots=True)
class _Browser:
    key: ec.EllipticCurvePrivateKey
    auth: bytes
    server_key: str | None
    subscribed: bool = True


class _PushError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.response = web.json_response({"reason": reason}, status=status)


class PushStandIn(ScriptedStandIn):
    """A push service that verifies each request, and decrypts it into `received`."""

    def __init__(self) -> None:
        super().__init__()
        self.received: list[ReceivedPush] = []
        self.most_bytes = 4096
        """The largest body that is taken. Towards Firefox on Android it is 3,015."""
        self._browsers: dict[str, _Browser] = {}

    @property
    def settings(self) -> dict[str, Any]:
        """The config table of a channel that may send here."""
        return {"type": "webpush", "subject": "mailto:ops@example.org", "allow_origins": [self.url]}

    def subscribe(self, server_key: str | None = None) -> dict[str, Any]:
        """Return a new `PushSubscription`, tied to `server_key`, else to the first key used."""
        browser = _Browser(
            ec.generate_private_key(ec.SECP256R1()), secrets.token_bytes(16), server_key
        )
        # A percent-encoded query, as in Microsoft's endpoints, has to arrive as it was given.
        endpoint = f"{self.url}/w/{secrets.token_urlsafe(24)}?t={secrets.token_hex(8)}%2b%2F%3d"
        self._browsers[endpoint] = browser
        point = browser.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {"p256dh": _encode(point), "auth": _encode(browser.auth)}
        return {"endpoint": endpoint, "expirationTime": None, "keys": keys}

    def unsubscribe(self, subscription: Mapping[str, Any]) -> None:
        self._browsers[subscription["endpoint"]].subscribed = False

    def take(self, request: web.BaseRequest, body: bytes) -> web.Response:
        try:
            self.received.append(self._open(request, body))
        except _PushError as refusal:
            return refusal.response
        return web.Response(status=201, headers={"TTL": request.headers["TTL"]})

    def _open(self, request: web.BaseRequest, body: bytes) -> ReceivedPush:
        endpoint = self.url + request.raw_path
        if request.method != "POST":
            raise _PushError(405, "MethodNotAllowed")
        if not (browser := self._browsers.get(endpoint)):
            raise _PushError(404, "BadPath")
        if not browser.subscribed:
            raise _PushError(410, "Unregistered")
        server_key, claims = _verify_token(request.headers.get("Authorization", ""), self.url)
        browser.server_key = browser.server_key or server_key
        if server_key != browser.server_key:
            raise _PushError(403, "VapidPkHashMismatch")
        _check_headers(request.headers)
        if len(body) > self.most_bytes:
            raise _PushError(413, "PayloadTooLarge")
        return ReceivedPush(endpoint, _decrypt(body, browser, server_key), request.headers, claims)


def _verify_token(authorization: str, origin: str) -> tuple[str, dict[str, Any]]:
    if not (match := _AUTHORIZATION.fullmatch(authorization)):
        raise _PushError(401, "BadAuthorizationHeader")
    try:
        header, body, signature, point = map(_decode, match.groups())
        halves = int.from_bytes(signature[:32]), int.from_bytes(signature[32:])
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point).verify(
            encode_dss_signature(*halves), f"{match[1]}.{match[2]}".encode(), ec.ECDSA(SHA256())
        )
        claims = json.loads(body)
        valid = (
            json.loads(header)["alg"] == "ES256"
            and len(signature) == 64
            and claims["aud"] == origin
            and 0 < claims["exp"] - time.time() <= 86400
            and _CONTACT.fullmatch(claims["sub"])
        )
    except (InvalidSignature, ValueError, KeyError, TypeError):
        valid = False
    if not valid:
        raise _PushError(403, "BadJwtToken")
    return match[4], claims


def _check_headers(headers: Mapping[str, str]) -> None:
    if not re.fullmatch("[1-9][0-9]*", headers.get("TTL", "")):
        raise _PushError(400, "BadTtl")
    if headers.get("Urgency", "normal") not in ("very-low", "low", "normal", "high"):
        raise _PushError(400, "BadUrgency")
    if "Topic" in headers:
        raise _PushError(400, "BadWebPushTopic")
    if headers.get("Content-Encoding") != "aes128gcm":
        raise _PushError(400, "BadWebPushRequest")


def _decrypt(body: bytes, browser: _Browser, server_key: str) -> dict[str, Any]:
    record_size, sender_key = int.from_bytes(body[16:20]), body[21:_HEADER_BYTES]
    if len(body) - _HEADER_BYTES > record_size:
        raise _PushError(400, "MoreThanOneRecord")
    if _encode(sender_key) == server_key:
        raise _PushError(400, "SigningKeyUsedForEncryption")
    try:
        plain = http_ece.decrypt(body, private_key=browser.key, auth_secret=browser.auth)
        return dict(json.loads(plain))
    except (http_ece.ECEException, ValueError, TypeError):
        raise _PushError(400, "Undecryptable") from None


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
