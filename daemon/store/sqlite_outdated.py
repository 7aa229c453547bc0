"""Recognizes and copies a SQLite file of an earlier release, without changing it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from daemon.model.errors import CannotStart
from daemon.store.damage import DAMAGE_CODES, HOW_TO_RESTORE, find_damage, primary_code
from daemon.store.files import IN_USE
from daemon.store.schema import is_ours, migration_scripts
from daemon.store.sqlite_file import cannot_open


def is_outdated(path: Path) -> bool:
    """Return whether opening the database would migrate it. Raises `CannotStart`."""
    try:
        if not path.exists():
            return False
        with closing(_connect_reader(path)) as connection:
            [(version,)] = connection.execute("PRAGMA user_version")
            return is_ours(connection) and version < len(migration_scripts())
    except (OSError, sqlite3.Error) as error:
        raise cannot_open(path, error) from None


def copy_outdated(path: Path, target: Path) -> list[str]:
    """Copy the database as a backup does, and return the ids of its events' files.

    Raises `CannotStart` if it is damaged, and `OSError` if the copy cannot be written.
    """
    try:
        with closing(_connect_reader(path)) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
            if damage := find_damage(copy):
                raise CannotStart(f"{path} is damaged ({damage}). {HOW_TO_RESTORE}")
            # The earliest schemas have neither table.
            tables = {name for (name,) in copy.execute("SELECT name FROM sqlite_schema")}
            if "sensitive_contents" in tables:
                copy.executescript("PRAGMA secure_delete = ON; DELETE FROM sensitive_contents")
            return [file_id for (file_id,) in copy.execute(IN_USE)] if "files" in tables else []
    except sqlite3.Error as error:
        if primary_code(error) in DAMAGE_CODES:
            raise cannot_open(path, error) from None
        raise OSError(str(error)) from None


def _connect_reader(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
