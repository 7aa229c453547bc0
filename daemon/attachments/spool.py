"""Keeps what a request sends in a temporary file, so that its size costs no memory."""

import hashlib
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anyio.to_thread import run_sync

from daemon.attachments.metadata import SIGNATURE_BYTES
from daemon.model.errors import Unavailable

_BUFFERED_BYTES = 128 * 1024
# Left for the database, which must go on taking events and recording outcomes.
_RESERVED_BYTES, _RESERVED_SHARE = 64 * 2**20, 0.1


class Spool:
    """Bytes that are gathered piece by piece. A few stay in memory."""

    def __init__(self, folder: Path, always_fits: int = 0) -> None:
        self._always_fits = always_fits
        self.id = secrets.token_hex(16)
        self.path = folder / self.id
        self.size = 0
        self.start = b""
        self.hash = hashlib.sha256()
        """Of what has been flushed."""
        self.is_on_disk = False
        self._buffer = bytearray()

    async def write(self, piece: bytes) -> None:
        self.start += piece[: SIGNATURE_BYTES - len(self.start)]
        self.size += len(piece)
        self._buffer += piece
        if len(self._buffer) >= _BUFFERED_BYTES:
            await self.flush()

    async def flush(self) -> None:
        """Write all to `path`. Raises `Unavailable` rather than fill the disk."""
        self.is_on_disk = True
        with refusing_on_disk_errors():
            await run_sync(self._append)

    async def read(self) -> bytes:
        if not self.is_on_disk:
            return bytes(self._buffer)
        await self.flush()
        return await run_sync(self.path.read_bytes)

    def _append(self) -> None:
        folder = self.path.parent
        folder.mkdir(0o700, exist_ok=True)
        disk = shutil.disk_usage(folder)
        is_full = disk.free - len(self._buffer) < min(_RESERVED_BYTES, _RESERVED_SHARE * disk.total)
        if is_full and self.size > self._always_fits:
            raise Unavailable("the disk of server.state_dir is too full to take an attachment")
        self.path.touch(0o600)
        with self.path.open("ab") as file:
            file.write(self._buffer)
        self.hash.update(self._buffer)
        self._buffer = bytearray()


@contextmanager
def refusing_on_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            f"an attachment cannot be written to the disk of server.state_dir: {error.strerror}"
        ) from None
