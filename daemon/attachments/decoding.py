"""Decodes base64 piece by piece, so that a large file holds up nobody."""

import asyncio
import binascii
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from string import ascii_letters, digits, whitespace

_PIECE = 128 * 1024
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_BLANKS = whitespace.encode()
_NOT_BASE64 = bytes(set(range(256)).difference(f"{ascii_letters}{digits}+/".encode()))


async def decode_text(text: str) -> AsyncIterator[bytes]:
    """Decode either alphabet, with or without lines and padding. Raises `ValueError`."""
    pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
    cleaned = (piece.encode("ascii").translate(_FROM_URL_SAFE, _BLANKS) for piece in pieces)
    async for decoded in _decode(cleaned):
        yield decoded


async def decode_mime(blocks: Iterable[memoryview]) -> AsyncIterator[bytes]:
    """Decode a mail's part. As in any mail program, whatever is not base64 is ignored."""
    with suppress(ValueError):  # Only a last character that is left over can raise it.
        async for decoded in _decode(p.translate(None, _NOT_BASE64) for p in in_pieces(blocks)):
            yield decoded


def in_pieces(blocks: Iterable[memoryview]) -> Iterator[bytes]:
    for block in blocks:
        for start in range(0, len(block), _PIECE):
            yield bytes(block[start : start + _PIECE])


async def _decode(pieces: Iterable[bytes]) -> AsyncIterator[bytes]:
    rest = b""
    for piece in pieces:
        rest += piece
        # The last group is kept back: only it may have padding.
        whole = max(len(rest) - 1, 0) // 4 * 4
        if b"=" in rest[:whole]:
            raise ValueError("padding before the end")
        yield binascii.a2b_base64(rest[:whole], strict_mode=True)
        rest = rest[whole:]
        await asyncio.sleep(0)
    yield binascii.a2b_base64(rest + b"=" * (-len(rest) % 4), strict_mode=True)
