"""A backup: a consistent copy of the state folder, taken while the daemon runs."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio
import structlog

from daemon.model.errors import Unavailable
from daemon.ops import backup_archive
from daemon.ops.backup_archive import BadArchive
from daemon.ops.state_dir import ADMIN_TOKEN, BACKUP_SCRATCH, DATABASE
from daemon.store import Store
from daemon.store.file_contents import FOLDER
from daemon.store.sqlite_file import files_of_copy

log = structlog.get_logger()


class Backups:
    def __init__(self, store: Store, state_dir: Path) -> None:
        self._store = store
        # In the state folder: it is private, and /tmp may be memory.
        self._scratch = state_dir / BACKUP_SCRATCH
        self._lock = anyio.Lock()

    @asynccontextmanager
    async def archive(self) -> AsyncIterator[Path]:
        """Yield a `.tar.gz` of the database, which has the keys, the files and the token."""
        async with self._lock:
            try:
                await self._clear()
                self._store.file_contents.is_being_copied = True
                try:
                    self._scratch.mkdir(0o700)
                    (self._scratch / DATABASE).touch(0o600)
                    await self._store.backup(self._scratch / DATABASE)
                    packed = await anyio.to_thread.run_sync(self._pack)
                except (OSError, BadArchive) as error:
                    raise Unavailable(f"the backup could not be written: {error}") from None
                finally:
                    self._store.file_contents.is_being_copied = False
                yield packed
            finally:
                await self._clear()

    async def _clear(self) -> None:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(
                partial(shutil.rmtree, self._scratch, ignore_errors=True)
            )

    def _pack(self) -> Path:
        """Pack the copy, and then read the archive back in its place."""
        packed, copy = self._scratch / "backup.tar.gz", self._scratch / DATABASE
        state_dir = self._scratch.parent
        names = [f"{FOLDER}/{file_id}" for file_id in files_of_copy(copy.absolute())]
        if missing := sum(not (state_dir / name).exists() for name in names):
            log.warning("attachments are missing from the state folder", missing=missing)
        files = {DATABASE: copy} | {name: state_dir / name for name in (ADMIN_TOKEN, *names)}
        backup_archive.pack({name: path for name, path in files.items() if path.exists()}, packed)
        copy.unlink()
        backup_archive.unpack(packed, self._scratch, with_attachments=False)
        return packed
