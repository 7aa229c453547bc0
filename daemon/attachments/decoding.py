"""Decodes base64 and uuencoding piece by piece, so that a large file holds up nobody."""

import asyncio
import binascii
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from string import ascii_letters, digits, whitespace

_PIECE = 128 * 1024
_SMALL_PIECE = 32 * 1024  # where each few bytes may cost a call
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_BLANKS = whitespace.encode()
_NOT_BASE64 = bytes(set(range(256)).difference(f"{ascii_letters}{digits}+/=".encode()))


async def decode_base64(text: str) -> AsyncIterator[bytes]:
    """Decode either alphabet, with or without lines and padding. Raises `ValueError`."""
    pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
    cleaned = (piece.encode("ascii").translate(_FROM_URL_SAFE, _BLANKS) for piece in pieces)
    async for decoded in _decode(cleaned):
        yield decoded


async def decode_mime(blocks: Iterable[memoryview]) -> AsyncIterator[bytes]:
    """Decode a mail's part. As in any mail program, whatever is not base64 is ignored."""
    rest = b""
    for piece in in_pieces(blocks, _SMALL_PIECE):
        # Some programs encode a file in chunks, each with its own padding.
        *padded, rest = re.split(b"=+", rest + piece.translate(None, _NOT_BASE64))
        whole = len(rest) // 4 * 4
        yield b"".join(map(_decode_unpadded, [*padded, rest[:whole]]))
        rest = rest[whole:]
        await asyncio.sleep(0)
    yield _decode_unpadded(rest)


def _decode_unpadded(text: bytes) -> bytes:
    return binascii.a2b_base64(text[: -1 if len(text) % 4 == 1 else None] + b"==")


async def decode_uu(blocks: Iterable[memoryview]) -> AsyncIterator[bytes]:
    """Decode a uuencoded part. Its first and last lines, in lower case, are no data."""
    rest = b""
    for piece in in_pieces(blocks, _SMALL_PIECE):
        *lines, rest = (rest[-_SMALL_PIECE:] + piece).split(b"\n")
        decoded = bytearray()
        for line in filter(bytes.strip, lines):
            with suppress(binascii.Error):
                decoded += b"" if line[:1].islower() else binascii.a2b_uu(line)
        yield bytes(decoded)
        await asyncio.sleep(0)


def in_pieces(blocks: Iterable[memoryview], size: int = _PIECE) -> Iterator[bytes]:
    for block in blocks:
        for start in range(0, len(block), size):
            yield bytes(block[start : start + size])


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
