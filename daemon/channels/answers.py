"""Reads the body of a provider's answer, within limits of size and time.

The status decides an outcome, so a body that is too long, too slow or broken is cut, not an error.
"""

import zlib
from contextlib import suppress
from typing import TYPE_CHECKING

import anyio

if TYPE_CHECKING:
    import httpx

LARGEST_ANSWER = 2**20
ANSWER_SECONDS = 2.0
# Of the time that the attempt has left. The rest is for the channel to return its outcome.
_SHARE_OF_DEADLINE = 0.5
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def is_cut(response: "httpx.Response") -> bool:
    """Return whether the response holds only the start of its body."""
    return bool(response.extensions.get("is_cut"))


async def with_bounded_body(
    response: "httpx.Response", request: "httpx.Request"
) -> "httpx.Response":
    """Return the response with its body read, decoded, and cut if need be."""
    import httpx

    if response.headers.get("content-length") == "0":
        return response
    largest = request.extensions.get("largest_answer", LARGEST_ANSWER)
    time_left = anyio.current_effective_deadline() - anyio.current_time()
    seconds = request.extensions.get("answer_seconds", ANSWER_SECONDS)
    body, is_whole = bytearray(), False
    try:
        with anyio.move_on_after(min(seconds, time_left * _SHARE_OF_DEADLINE)), suppress(Exception):
            is_whole = await _read(response, body, largest)
    finally:
        await response.aclose()
    if response.headers.pop("content-encoding", "").lower() in ("gzip", "deflate"):
        packed, body, unpacking = body, bytearray(), zlib.decompressobj(_GZIP_OR_ZLIB)
        with suppress(zlib.error):
            body += unpacking.decompress(packed, largest)
        is_whole = unpacking.eof
    return httpx.Response(
        response.status_code,
        headers=response.headers,
        stream=httpx.ByteStream(bytes(body[:largest])),
        extensions={**response.extensions, "is_cut": not is_whole},
    )


async def _read(response: "httpx.Response", body: bytearray, largest: int) -> bool:
    """Read into `body`, and return whether that is all of it."""
    async for chunk in response.stream:  # type: ignore[union-attr]
        body += chunk
        if len(body) > largest:
            return False
    return True
