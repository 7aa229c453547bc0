"""Tokens for links in messages. They are signed, not stored, so sending one writes nothing."""

import base64
import hmac
import json
from enum import StrEnum

from daemon.model.delivery import Delivery


class Purpose(StrEnum):
    UNSUBSCRIBE = "unsubscribe"
    ACKNOWLEDGE = "acknowledge"
    ANSWER = "answer"
    FILE = "file"
    BOUNCE = "bounce"


class Signer:
    def __init__(self, secret: str) -> None:
        self._keyed = hmac.new(secret.encode(), digestmod="sha256")

    def sign(self, purpose: Purpose, *fields: str) -> str:
        return self._signed(purpose, _encode(json.dumps(fields, separators=(",", ":")).encode()))

    def verify(self, purpose: Purpose, token: str) -> list[str] | None:
        """Return the token's fields, or `None` if its signature is wrong."""
        body = token.partition(".")[0]
        if not token.isascii() or not hmac.compare_digest(self._signed(purpose, body), token):
            return None
        return list(json.loads(base64.urlsafe_b64decode(body + "==")))

    def _signed(self, purpose: Purpose, body: str) -> str:
        return f"{body}.{_encode(self.digest(purpose, body)[:18])}"

    def digest(self, purpose: Purpose, text: str) -> bytes:
        signature = self._keyed.copy()
        signature.update(f"{purpose}.{text}".encode(errors="replace"))
        return signature.digest()


def bounce_signature(signer: Signer, delivery: Delivery) -> str:
    """Return 20 hex digits, which survive a change of case. They hold for its present address."""
    return signer.digest(Purpose.BOUNCE, f"{delivery.id} {delivery.address}")[:10].hex()


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
