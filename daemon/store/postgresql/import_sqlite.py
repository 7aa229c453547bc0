"""Copies a SQLite installation into an empty PostgreSQL database, whole or not at all."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from daemon.model.errors import CannotStart
from daemon.store import lookup
from daemon.store.file_contents import CHUNK_BYTES, FOLDER
from daemon.store.files import IN_USE
from daemon.store.postgresql.connection import cause_of, connection_settings, storable
from daemon.store.postgresql.schema import TAKE_WRITE_LOCK, migrate
from daemon.store.schema import migration_scripts
from daemon.store.sqlite_file import connect_writer, highest_id

_ROWS_A_STEP = 2000


def move_installation(path: Path, url: str, progress: Callable[[int, int], None]) -> dict[str, int]:
    """Copy all tables and files, and count each table's rows. `progress` is told done and total."""
    try:
        with (
            closing(connect_writer(path)) as source,
            psycopg.connect(**connection_settings(url)) as target,
        ):
            target.execute(TAKE_WRITE_LOCK)
            migrate(target, migration_scripts())
            if _count(target, "installation"):
                raise CannotStart("that database already holds an installation; use an empty one")
            names = source.execute("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1")
            tables = [name for (name,) in names if not name.startswith(lookup.PREFIX)]
            counts = {table: _count(source, table) for table in tables}
            done, total = 0, sum(counts.values())
            for table, expected in counts.items():
                for rows in _copy(source, target, table):
                    progress(done := done + rows, total)
                if (found := _count(target, table)) != expected:
                    raise CannotStart(
                        f"{table} has {found} rows instead of {expected}; nothing was moved"
                    )
            for (file_id,) in source.execute(IN_USE).fetchall():
                _copy_content(path.with_name(FOLDER) / file_id, target)
            target.execute("SELECT setval('highest_id', %s)", [highest_id(source) + 1])
            target.execute("; ".join(f"ANALYZE {table}" for table in counts))
            return counts
    except psycopg.Error as error:
        raise CannotStart(f"PostgreSQL: {cause_of(error)}; nothing was moved") from None
    except OSError as error:
        raise CannotStart(f"{error.filename}: {error.strerror}; nothing was moved") from None


def _copy_content(file: Path, target: psycopg.Connection[Any]) -> None:
    if not file.exists():
        return  # Its messages say that it is gone, as they would have before.
    with file.open("rb") as content:
        for number, chunk in enumerate(iter(partial(content.read, CHUNK_BYTES), b"")):
            row = (file.name, number, chunk)
            target.execute("INSERT INTO file_chunks VALUES (%s, %s, %s)", row)


def _count(connection: sqlite3.Connection | psycopg.Connection[Any], table: str) -> int:
    [(count,)] = connection.execute(f"SELECT count(*) FROM {table}")
    return int(count)


def _copy(source: sqlite3.Connection, target: psycopg.Connection[Any], table: str) -> Iterator[int]:
    # The counts that triggers keep are copied like all else, and must not be counted again.
    target.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
    reading = source.execute(f"SELECT * FROM {table}")
    with target.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        while rows := reading.fetchmany(_ROWS_A_STEP):
            for row in rows:
                copy.write_row(storable(row))
            yield len(rows)
    target.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")
