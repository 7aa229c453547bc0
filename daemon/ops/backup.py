"""A backup: a consistent copy of the state folder, taken while the daemon runs."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio

from daemon.model.errors import Unavailable
from daemon.ops import backup_archive
from daemon.ops.backup_archive import BadArchive
from daemon.ops.state_dir import ADMIN_TOKEN, DATABASE
from daemon.store import Store


class Backups:
    def __init__(self, store: Store, state_dir: Path) -> None:
        self._store = store
        # In the state folder: it is private, and /tmp may be memory.
        self._scratch = state_dir / "backup.tmp"
        self._lock = anyio.Lock()

    @asynccontextmanager
    async def archive(self) -> AsyncIterator[Path]:
        """Yield a `.tar.gz` of the database, with its push and signing keys, and of the token."""
        async with self._lock:
            try:
                await self._clear()
                try:
                    self._scratch.mkdir(0o700)
                    (self._scratch / DATABASE).touch(0o600)
                    await self._store.backup(self._scratch / DATABASE)
                    packed = await anyio.to_thread.run_sync(self._pack)
                except (OSError, BadArchive) as error:
                    raise Unavailable(f"the backup could not be written: {error}") from None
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
        files = (copy, self._scratch.parent / ADMIN_TOKEN)
        backup_archive.pack((path for path in files if path.exists()), packed)
        copy.unlink()
        backup_archive.unpack(packed, self._scratch)
        return packed
