"""The `secret` of a request that is signed as Standard Webhooks describes."""

import base64

from pydantic import SecretStr


def signing_key(secret: SecretStr) -> bytes:
    """Return the decoded secret. The library's own decoding would skip a mistyped character."""
    text = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise ValueError('must be "whsec_" and base64, such as `openssl rand -base64 32` prints')
    return key
