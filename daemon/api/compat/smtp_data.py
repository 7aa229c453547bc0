"""Reads what follows SMTP's DATA command, in blocks."""

import asyncio
from collections.abc import Awaitable, Callable

from daemon.api.compat.mail import LARGEST_MAIL
from daemon.api.large_bodies import SMALL_BODY

_END_OF_DATA = b"\r\n.\r\n"


async def read_data(
    reader: asyncio.StreamReader, wait_for_turn: Callable[[], Awaitable[None]]
) -> bytes | None:
    """Read up to the final dot, and return the mail. `None` if it is too large."""
    data, size = bytearray(b"\r\n"), 0
    while not data.endswith(_END_OF_DATA):
        try:
            piece = await reader.readuntil(b".\r\n")
        except asyncio.LimitOverrunError as overrun:
            piece = await reader.read(overrun.consumed)
        if size <= SMALL_BODY < size + len(piece):
            await wait_for_turn()
        if size // SMALL_BODY < (size := size + len(piece)) // SMALL_BODY:
            await asyncio.sleep(0)  # Reading what is buffered lets nobody else run.
        data += piece
        if size > LARGEST_MAIL + len(b".\r\n"):
            del data[: -len(_END_OF_DATA)]
    is_whole = len(data) > size
    return bytes(data[:-3].replace(b"\r\n.", b"\r\n")[2:]) if is_whole else None
