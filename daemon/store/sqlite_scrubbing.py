"""Removes from SQLite's files the bytes of a deleted person, or of a wiped event.

`secure_delete` overwrites the rows themselves. But the write-ahead log holds old pages, and a page
that was split keeps stray copies in its unused space, which only `VACUUM` removes. A sensitive
event's content is stored so that it has no such copies. FTS5 keeps the trigrams of a deleted text
until it merges them away, so the lookup tables are emptied with each rewrite, and filled again.
"""

import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

from daemon.model.clock import Clock
from daemon.store.damage import primary_code
from daemon.store.erasure import MUST_SCRUB
from daemon.store.lookup import START_AGAIN
from daemon.store.sensitive import MUST_EMPTY_LOG

log = structlog.get_logger()

# Writers wait during a rewrite. Up to this size it is brief, and follows each deletion at once.
SMALL_BYTES = 16 * 2**20
_GATHERING_SECONDS = 60.0
_SECONDS_BETWEEN_REWRITES = 3600.0
# A long rewrite gives way to any other write, until it has been due for this long.
_GIVING_WAY_SECONDS = 86400.0
_OPERATIONS_BETWEEN_LOOKS = 1000
_READER_WAIT_MS = 100


@contextmanager
def waiting_for_locks(connection: sqlite3.Connection, milliseconds: int) -> Iterator[None]:
    """Let statements wait for other connections. Never use it on the event loop."""
    connection.execute(f"PRAGMA busy_timeout = {milliseconds}")
    try:
        yield
    finally:
        connection.execute("PRAGMA busy_timeout = 0")


class Scrubber:
    def __init__(
        self, connection: sqlite3.Connection, clock: Clock, is_awaited: Callable[[], bool]
    ) -> None:
        self._is_awaited = is_awaited
        # Due at first, since a crash may have come between a deletion and its scrubbing.
        self.due_at = 0.0
        self.was_hindered = False
        """Whether a reader has kept the last run from emptying the log."""
        self._connection = connection
        self._clock = clock
        self._large_rewrite_at: float | None = None
        self._rewritten_at = -math.inf

    def run(self) -> None:
        """Do what is due, outside any transaction. What cannot be done now is put off."""
        self.due_at, self.was_hindered = math.inf, False
        query = "SELECT name FROM installation WHERE name IN (?, ?)"
        try:
            if not (wanted := set(self._connection.execute(query, [MUST_SCRUB, MUST_EMPTY_LOG]))):
                return
            if (MUST_SCRUB,) in wanted and not self._rewrite_if_due():
                wanted.remove((MUST_SCRUB,))
            with waiting_for_locks(self._connection, _READER_WAIT_MS):
                [(is_busy, *_)] = self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if is_busy:
                self.due_at, self.was_hindered = self._clock.steady() + _GATHERING_SECONDS, True
            else:
                self._connection.executemany("DELETE FROM installation WHERE name = ?", wanted)
        except sqlite3.Error as error:
            log.warning("the bytes of what was deleted may still be in the files", cause=str(error))
            self.due_at = self._clock.steady() + _SECONDS_BETWEEN_REWRITES

    def _rewrite_if_due(self) -> bool:
        now = self._clock.steady()
        [(size,)] = self._connection.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
        gives_way = False
        if size > SMALL_BYTES:
            earliest = max(now + _GATHERING_SECONDS, self._rewritten_at + _SECONDS_BETWEEN_REWRITES)
            self._large_rewrite_at = self._large_rewrite_at or earliest
            if now < self._large_rewrite_at:
                self.due_at = self._large_rewrite_at
                return False
            gives_way = now < self._large_rewrite_at + _GIVING_WAY_SECONDS
        if not self._rewrite(gives_way=gives_way):
            self.due_at = now + _GATHERING_SECONDS
            return False
        try:
            self._connection.executescript(f"BEGIN IMMEDIATE; {START_AGAIN} COMMIT")
        finally:
            self._connection.rollback()
        self._large_rewrite_at, self._rewritten_at = None, now
        return True

    def _rewrite(self, *, gives_way: bool) -> bool:
        """Rewrite the file, and return whether that came to its end."""
        connection = self._connection
        # Its working copy is as large as the database.
        connection.execute("PRAGMA temp_store = FILE")
        if gives_way:
            connection.set_progress_handler(self._is_awaited, _OPERATIONS_BETWEEN_LOOKS)
        try:
            connection.execute("VACUUM")
        except sqlite3.OperationalError as error:
            if primary_code(error) != sqlite3.SQLITE_INTERRUPT:
                raise
            return False
        finally:
            connection.set_progress_handler(None, 0)
            connection.execute("PRAGMA temp_store = MEMORY")
        return True
