"""Keys for rows that must be found by a name without holding it."""

import hashlib


def hashed_key(*parts: int | str) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:24]
