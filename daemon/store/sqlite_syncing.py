"""Bounds what a power cut can undo of the commits that did not wait for the disk."""

import asyncio
import os
from pathlib import Path

import anyio
import structlog

from daemon.model.errors import Unavailable

log = structlog.get_logger()

MOST_UNSYNCED_COMMITS = 10
UNSYNCED_SECONDS = 0.2


class UnsyncedCommits:
    """Counts them, and syncs the write-ahead log soon after the first.

    A later commit that waits for the disk is not relied on: if it has changed no byte, it is
    not synced either.
    """

    def __init__(self, database: Path) -> None:
        # Closing a file drops the process's locks on it, but SQLite holds none on the log.
        self._log = database.with_name(f"{database.name}-wal").open("rb")
        # The first stands for those that a killed process may have left.
        self._begun = self._ended = 1
        self._synced = 0
        self._timer: asyncio.Task[None] | None = None

    async def make_room(self) -> None:
        """Sync if one more would be too many. Raises `Unavailable`."""
        if self._begun - self._synced >= MOST_UNSYNCED_COMMITS:
            await self.sync()

    def note_begin(self) -> None:
        """Call it before such a commit, which a reader may see before it has returned."""
        self._begun += 1

    def note_end(self) -> None:
        self._ended = self._begun
        if self._timer is None or self._timer.done():
            self._timer = asyncio.create_task(self._sync_soon())

    async def sync(self) -> None:
        """Return once all that a reader can have seen is on disk. Raises `Unavailable`."""
        if self._synced < self._begun:
            ended = self._ended
            try:
                await anyio.to_thread.run_sync(os.fsync, self._log.fileno())
            except OSError as error:
                raise Unavailable(f"the database cannot be synced: {error.strerror}") from None
            self._synced = max(self._synced, ended)

    def close(self) -> None:
        """Stop the timer. SQLite syncs when its last connection is closed."""
        if self._timer:
            self._timer.cancel()
        self._log.close()

    async def _sync_soon(self) -> None:
        while self._synced < self._ended:
            await asyncio.sleep(UNSYNCED_SECONDS)
            try:
                await self.sync()
            except Unavailable as error:
                log.warning("a power cut now would repeat some messages", cause=str(error))
                return
