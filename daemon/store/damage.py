"""Finds damage in an SQLite file, and says what to do about it."""

import sqlite3
from collections.abc import Callable

DAMAGE_CODES = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
HOW_TO_RESTORE = (
    "Stop the daemon, and run `tidings restore --force` with the latest `tidings backup`. Without "
    "a backup, move the state folder aside: an empty one starts afresh."
)
_OPERATIONS_BETWEEN_LOOKS = 100_000
# SQLite 3.44 says this of a sound FTS5 table, if the connection only reads.
_NOT_CHECKED = "attempt to write a readonly database"


def primary_code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def find_damage(
    connection: sqlite3.Connection, should_stop: Callable[[], bool] = bool
) -> str | None:
    """Read every page, and return the first fault. Raises `sqlite3.Error` if it cannot tell."""
    connection.set_progress_handler(should_stop, _OPERATIONS_BETWEEN_LOOKS)
    try:
        verdicts = [str(verdict) for (verdict,) in connection.execute("PRAGMA quick_check(2)")]
    except sqlite3.DatabaseError as error:
        if primary_code(error) not in DAMAGE_CODES:
            raise
        return str(error)
    finally:
        connection.set_progress_handler(None, 0)
    faults = (each for each in verdicts if each != "ok" and not each.endswith(_NOT_CHECKED))
    return next((fault.splitlines()[-1] for fault in faults), None)
