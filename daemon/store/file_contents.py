"""Where the contents of files are: the interface, and the folder that SQLite has beside it."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from pathlib import Path

from anyio.to_thread import run_sync

from daemon.model.file import File, FileMissing

FOLDER = "attachments"
CHUNK_BYTES = 256 * 1024


class FileContents(ABC):
    is_being_copied = False
    """While a backup is being packed, nothing may be deleted."""

    @abstractmethod
    async def put(self, file_id: str, source: Path) -> None:
        """Store the content of a local file durably. That file may be gone afterwards."""

    @abstractmethod
    async def is_whole(self, file: File) -> bool: ...

    @abstractmethod
    async def delete(self, file_id: str) -> None: ...

    @abstractmethod
    async def _chunk(self, file_id: str, number: int) -> bytes | None: ...

    async def read(self, file: File) -> AsyncGenerator[bytes]:
        """Yield the content, holding nothing open in between. Raises `FileMissing`."""
        for number, start in enumerate(range(0, file.size, CHUNK_BYTES)):
            chunk = await self._chunk(file.id, number)
            if chunk is None or len(chunk) != min(CHUNK_BYTES, file.size - start):
                raise FileMissing(f"the content of attachment {file.id} is no longer stored")
            yield chunk


class FolderContents(FileContents):
    """One plain file each. In the database they would slow every backup, check and `VACUUM`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # A commit's own sync waits for all that is being synced beside it.
        self._syncing = asyncio.Lock()

    async def put(self, file_id: str, source: Path) -> None:
        def move() -> None:
            if not self._folder.exists():
                self._folder.mkdir(0o700, exist_ok=True)
                sync(self._folder.parent)
            sync(source)
            source.replace(self._folder / file_id)
            sync(self._folder)

        async with self._syncing:
            await run_sync(move)

    async def is_whole(self, file: File) -> bool:
        try:
            return (await run_sync((self._folder / file.id).stat)).st_size == file.size
        except FileNotFoundError:
            return False

    async def delete(self, file_id: str) -> None:
        def unlink() -> None:
            if (path := self._folder / file_id).exists():
                path.unlink(missing_ok=True)
                sync(self._folder)

        await run_sync(unlink)

    async def _chunk(self, file_id: str, number: int) -> bytes | None:
        def read() -> bytes:
            with (self._folder / file_id).open("rb") as content:
                content.seek(number * CHUNK_BYTES)
                return content.read(CHUNK_BYTES)

        try:
            return await run_sync(read)
        except FileNotFoundError:
            return None


def sync(path: Path) -> None:
    """Return once a file's content, or a folder's list of names, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
