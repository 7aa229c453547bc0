"""Runs ntfy, configured to be as durable as Tidings: WAL, and a sync for every commit."""

import json
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.programs import find, free_port, serving, temporary_folder


class Ntfy(NamedTuple):
    pid: int
    port: int
    database: Path

    def stored(self) -> int:
        with closing(sqlite3.connect(self.database)) as connection:
            return int(connection.execute("SELECT count(*) FROM messages").fetchone()[0])


@asynccontextmanager
async def ntfy() -> AsyncIterator[Ntfy]:
    program, port = find("ntfy"), free_port()
    with temporary_folder() as folder:
        database, config = folder / "cache.db", folder / "server.yml"
        settings = {
            "listen-http": f"127.0.0.1:{port}",
            "cache-file": str(database),
            "cache-startup-queries": "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;",
            "visitor-request-limit-exempt-hosts": "127.0.0.1",
            "log-level": "warn",
        }
        config.write_text(json.dumps(settings))
        async with serving(folder, port, program, "serve", "--config", config) as pid:
            yield Ntfy(pid, port, database)
