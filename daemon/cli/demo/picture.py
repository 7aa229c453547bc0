"""Draws the demo's snapshot: a gate under a sky, as a PNG."""

import struct
import zlib

_WIDTH, _HEIGHT, _HORIZON = 320, 200, 150


def snapshot() -> bytes:
    rows = (b"\0" + b"".join(_pixel(x, y) for x in range(_WIDTH)) for y in range(_HEIGHT))
    header = struct.pack(">IIBBBBB", _WIDTH, _HEIGHT, 8, 2, 0, 0, 0)
    chunks = {b"IHDR": header, b"IDAT": zlib.compress(b"".join(rows)), b"IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(_chunk(*each) for each in chunks.items())


def _pixel(x: int, y: int) -> bytes:
    if 60 <= x < 264 and 70 <= y < 170 and (x % 20 < 4 or y % 70 in range(15, 19)):
        return bytes((40, 48, 46))
    return bytes((120 + y // 2, 180 + y // 3, 230) if y < _HORIZON else (96, 150, 90))


def _chunk(kind: bytes, content: bytes) -> bytes:
    checksum = struct.pack(">I", zlib.crc32(kind + content))
    return struct.pack(">I", len(content)) + kind + content + checksum
