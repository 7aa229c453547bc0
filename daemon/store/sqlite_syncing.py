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

    The log is written in order, so a sync, also that of a later commit, covers all before it.
    """

    def __init__(self, database: Path) -> None:
        self._log = database.with_name(f"{database.name}-wal")
        # The first stands for those that a killed process may have left.
        self._begun = self._ended = 1
        self._synced = 0
        self._timer: asyncio.Task[None] | None = None

    @property
    def may_grow(self) -> bool:
        return self._begun - self._synced < MOST_UNSYNCED_COMMITS

    def note_begin(self) -> None:
        """Call it before such a commit, which a reader may see before it has returned."""
        self._begun += 1

    def note_end(self) -> None:
        self._ended = self._begun
        if self._timer is None or self._timer.done():
            self._timer = asyncio.create_task(self._sync_soon())

    def note_synced_commit(self) -> None:
        self._synced = self._ended

    async def sync(self) -> None:
        """Return once all that a reader can have seen is on disk. Raises `Unavailable`."""
        if self._synced < self._begun:
            ended = self._ended
            try:
                await anyio.to_thread.run_sync(self._sync_log)
            except OSError as error:
                raise Unavailable(f"the database cannot be synced: {error.strerror}") from None
            self._synced = max(self._synced, ended)

    def close(self) -> None:
        """Stop the timer. SQLite syncs when its last connection is closed."""
        if self._timer:
            self._timer.cancel()

    async def _sync_soon(self) -> None:
        while self._synced < self._ended:
            await asyncio.sleep(UNSYNCED_SECONDS)
            try:
                await self.sync()
            except Unavailable as error:
                log.warning("a power cut now would repeat some messages", cause=str(error))
                return

    def _sync_log(self) -> None:
        # Closing a file drops the process's locks on it, but SQLite holds none on the log.
        with self._log.open("rb") as file:
            os.fsync(file.fileno())
