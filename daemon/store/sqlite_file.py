"""Opens the SQLite file: makes it, or checks and migrates it."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from daemon.model.errors import CannotStart
from daemon.store.damage import DAMAGE_CODES, HOW_TO_RESTORE, find_damage, primary_code
from daemon.store.files import IN_USE
from daemon.store.schema import check_version, is_ours, migrate, migration_scripts

# For RETURNING.
_OLDEST_SQLITE = (3, 35)
# A larger database is checked in the background, so that starting never takes long.
_CHECKED_AT_START = 64 * 2**20
_WRITER_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -8000;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 33554432;
"""


def connect_writer(path: Path) -> sqlite3.Connection:
    """Open the database for writing, making or migrating it first. Raises `CannotStart`."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise CannotStart(
            f"this Python uses SQLite {sqlite3.sqlite_version}, and Tidings needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or later; install a newer one, or use "
            "PostgreSQL (server.database)"
        )
    scripts = migration_scripts()
    try:
        if path.exists():
            _check_existing(path, len(scripts))
        else:
            # Under another name until it is whole, so that an empty file can only be damage.
            draft = path.with_name(f"{path.name}.new")
            draft.touch(0o600)
            _connect(draft, scripts).close()
            # The log of a database that was deleted would be read into this one.
            path.with_name(f"{path.name}-wal").unlink(missing_ok=True)
            draft.replace(path)
        return _connect(path, scripts)
    except (OSError, sqlite3.Error) as error:
        raise cannot_open(path, error) from None


def _connect(path: Path, scripts: Sequence[str]) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, isolation_level=None, check_same_thread=False, cached_statements=512
    )
    try:
        connection.executescript(_WRITER_PRAGMAS)
        migrate(connection, scripts)
        connection.execute("PRAGMA busy_timeout = 0")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _check_existing(path: Path, newest: int) -> None:
    """Refuse a file that is empty, damaged, foreign or too new.

    It looks through a read-only connection: closing any other would checkpoint the file.
    """
    if not path.stat().st_size:
        raise CannotStart(f"{path} is damaged: it is empty. {HOW_TO_RESTORE}")
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        check_version(connection, path, newest)
        if is_checked_at_start(path) and (damage := find_damage(connection)):
            raise CannotStart(f"{path} is damaged ({damage}). {HOW_TO_RESTORE}")


def is_checked_at_start(path: Path) -> bool:
    return path.stat().st_size <= _CHECKED_AT_START


def fault_of_copy(path: Path) -> str | None:
    """Read all of a database that nothing has open, and return what is wrong with it."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
            if damage := find_damage(connection):
                return f"is damaged ({damage})"
            return None if is_ours(connection) else "is not a Tidings database"
    except sqlite3.Error as error:
        return f"cannot be read ({error})"


def files_of_copy(path: Path) -> list[str]:
    """Return the ids of the files that the events of such a database have."""
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
        return [file_id for (file_id,) in connection.execute(IN_USE)]


def cannot_open(path: Path, error: Exception) -> CannotStart:
    if primary_code(error) in DAMAGE_CODES:
        return CannotStart(f"{path} is damaged ({error}). {HOW_TO_RESTORE}")
    return CannotStart(f"cannot open the database {path}: {error}")


def highest_id(connection: sqlite3.Connection) -> int:
    tables = (
        *("events", "deliveries", "inbox", "devices", "access_tokens", "expansions", "queue"),
        *("alerts", "mutes", "audit_log", "feedback", "lookup_cursor"),
    )
    return max(connection.execute(f"SELECT max(rowid) FROM {t}").fetchone()[0] or 0 for t in tables)
