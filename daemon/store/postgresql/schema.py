"""Brings a PostgreSQL database to this release's schema, one node at a time."""

from collections.abc import Sequence
from typing import Any

import psycopg

from daemon.model.errors import CannotStart
from daemon.store.postgresql import dialect

# Installations in different schemas of one database have nothing to do with each other.
INSTALLATION = "hashtext(current_schema())"
LOCK_CLASS = int.from_bytes(b"Tdng")
TAKE_WRITE_LOCK = f"SELECT pg_advisory_xact_lock({LOCK_CLASS}, {INSTALLATION})"
OWN_TABLE = "schema_version"


def migrate(connection: psycopg.Connection[Any], scripts: Sequence[str]) -> None:
    """Run the missing scripts inside the caller's transaction, which holds the write lock."""
    # A query, because the server's cache of names may be from before the wait for the lock.
    query = "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = %s"
    if not connection.execute(query, [OWN_TABLE]).rowcount:
        connection.execute(
            f"CREATE TABLE {OWN_TABLE} AS SELECT 0 AS version; CREATE SEQUENCE highest_id"
        )
    [(version,)] = connection.execute(f"SELECT version FROM {OWN_TABLE}")
    if version > len(scripts):
        raise CannotStart(
            f"server.database was written by a newer release of Tidings (schema {version}; this "
            f"one knows {len(scripts)}). It has not been touched: upgrade, or restore a backup."
        )
    for number, script in enumerate(scripts[version:], version + 1):
        connection.execute(dialect.script(script))
        connection.execute(f"UPDATE {OWN_TABLE} SET version = {number}")
