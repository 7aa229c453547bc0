"""Reads what follows SMTP's DATA command, in blocks."""

import asyncio
from collections.abc import AsyncIterator

from daemon.api.large_bodies import SMALL_BODY

_LAST_LINE = b".\r\n"


async def read_data(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    """Yield the mail up to the final dot, without the dots that were doubled."""
    before, size = b"\r\n", 0
    while True:
        try:
            piece = await reader.readuntil(_LAST_LINE)
        except asyncio.LimitOverrunError as overrun:
            piece = await reader.read(overrun.consumed)
        if size // SMALL_BODY < (size := size + len(piece)) // SMALL_BODY:
            await asyncio.sleep(0)  # Reading what is buffered lets nobody else run.
        text = before + piece
        if text.endswith(b"\r\n" + _LAST_LINE):
            yield text.removesuffix(_LAST_LINE).replace(b"\r\n.", b"\r\n")[2:]
            return
        yield text.replace(b"\r\n.", b"\r\n")[2:]
        before = text[-2:]
