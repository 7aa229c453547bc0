"""Takes one request's files to the store, and deletes those that no event has kept.

A file is spooled, then given a row that says when to delete it, and then stored. The event's commit
clears that time. So whenever the daemon dies, what is left is in the spool or has a row.
"""

import shutil
from collections.abc import AsyncIterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.to_thread import run_sync

from daemon.attachments import metadata
from daemon.attachments.deletion import delete_files
from daemon.attachments.limits import FIELD, MOST_FILES, check_sizes
from daemon.attachments.spool import Spool, refusing_on_disk_errors
from daemon.config.settings import AttachmentSettings, ServerSettings
from daemon.model.clock import Clock
from daemon.model.errors import TooLarge, Unavailable
from daemon.model.file import File
from daemon.store import Store

_FOLDER = "uploads"
_SECONDS_TO_COMMIT = 3600.0
_MOST_IN_A_REQUEST = 200


class _Arriving(NamedTuple):
    name: str
    content_type: str
    spool: Spool


class Upload:
    """One request's files. Close it once its events are accepted or refused."""

    def __init__(
        self, store: Store, state_dir: Path, settings: AttachmentSettings, clock: Clock
    ) -> None:
        self.settings = settings
        self._store = store
        self._folder = state_dir / _FOLDER
        self._clock = clock
        self._spools: list[Spool] = []
        self._arriving: list[_Arriving] = []
        self._stored: list[str] = []

    def spool(self, always_fits: int = 0) -> Spool:
        """Return a temporary file that lasts as long as the request.

        Up to `always_fits` bytes, which may be text, it can use the disk's reserve.
        """
        self._spools.append(Spool(self._folder, always_fits))
        return self._spools[-1]

    def begin(self, name: str, content_type: str) -> None:
        """Start the next file. Name and type may be anything."""
        if len(self._arriving) == MOST_FILES:
            raise TooLarge(f"an event may have {MOST_FILES} files at most", FIELD)
        if len(self._arriving) + len(self._stored) == _MOST_IN_A_REQUEST:
            raise TooLarge(f"a batch may have {_MOST_IN_A_REQUEST} files at most", FIELD)
        name = metadata.clean_name(name)
        self._arriving.append(_Arriving(name, content_type, self.spool()))
        self.expect(0)

    def expect(self, size: int) -> None:
        """Raise `TooLarge` unless the current file has room for so many further bytes."""
        name, _, spool = self._arriving[-1]
        of_event = sum(each.spool.size for each in self._arriving)
        check_sizes(self.settings, name, spool.size + size, of_event + size)

    async def write(self, piece: bytes) -> None:
        self.expect(len(piece))
        await self._arriving[-1].spool.write(piece)

    async def write_all(self, pieces: AsyncIterable[bytes]) -> None:
        async for piece in pieces:
            await self.write(piece)

    async def store(self, tenant: str) -> tuple[File, ...]:
        """Store the files begun since the last call, which are one event's, and return them."""
        arrived, self._arriving = self._arriving, []
        if not arrived:
            return ()
        for each in arrived:
            await each.spool.flush()
        files = tuple(map(_file_of, arrived))
        delete_at = self._clock.steady() + _SECONDS_TO_COMMIT
        self._stored += (file.id for file in files)
        await self._store.write(lambda tx: tx.files.add(tenant, files, delete_at))
        with refusing_on_disk_errors():
            for each in arrived:
                await self._store.file_contents.put(each.spool.id, each.spool.path)
        return files

    async def close(self) -> None:
        def remove_spools() -> None:
            for spool in self._spools:
                spool.path.unlink(missing_ok=True)

        # What cannot be deleted now has its row, and is deleted when its time is up.
        with anyio.CancelScope(shield=True), suppress(Unavailable, OSError):
            if any(spool.is_on_disk for spool in self._spools):
                await run_sync(remove_spools)
            if self._stored:
                # Writes go in order, so this follows a commit whose request was cut off.
                await delete_files(self._store, self._stored)


def _file_of(arrived: _Arriving) -> File:
    name, declared_type, spool = arrived
    image_type = metadata.image_type_of(spool.start)
    content_type = metadata.clean_type(declared_type, name, image_type)
    name = name or metadata.default_name(content_type)
    return File(spool.id, name, content_type, spool.size, spool.hash.hexdigest(), image_type)


async def abandon_unfinished(store: Store, server: ServerSettings) -> None:
    """Give up what this node was receiving when it last stopped."""
    await run_sync(shutil.rmtree, server.state_dir / _FOLDER, True)
    await store.write(lambda tx: tx.files.abandon_own())
