"""Brings a database to this release's schema, and refuses one from a newer release."""

import sqlite3
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from daemon.model.errors import CannotStart

_APPLICATION_ID = int.from_bytes(b"Tdng")


def migration_scripts() -> list[str]:
    """Return the scripts: number n leads from version n-1 to n. Never edit a released one."""
    scripts = (files("daemon.store") / "migrations").iterdir()
    return [script.read_text("utf-8") for script in sorted(scripts, key=lambda file: file.name)]


def check_version(connection: sqlite3.Connection, path: Path, newest: int) -> None:
    """Refuse a newer release's database, or another program's."""
    [(owner, version, tables)] = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_application_id, pragma_user_version"
    )
    if version > newest:
        raise CannotStart(
            f"{path} was written by a newer release of Tidings (schema {version}; this one knows "
            f"{newest}). It has not been touched: upgrade, or restore a backup."
        )
    if tables and owner != _APPLICATION_ID:
        raise CannotStart(f"{path} is not a Tidings database; choose another server.state_dir.")


def is_ours(connection: sqlite3.Connection) -> bool:
    [(owner,)] = connection.execute("PRAGMA application_id")
    return bool(owner == _APPLICATION_ID)


def migrate(connection: sqlite3.Connection, scripts: Sequence[str]) -> None:
    """Run the missing scripts in one transaction, so that a failure changes nothing."""
    [(version,)] = connection.execute("PRAGMA user_version")
    if version == len(scripts):
        return
    steps = "\n".join(scripts[version:])
    try:
        connection.executescript(
            f"BEGIN IMMEDIATE; {steps}; PRAGMA application_id = {_APPLICATION_ID};"
            f" PRAGMA user_version = {len(scripts)}; COMMIT"
        )
    finally:
        connection.rollback()
