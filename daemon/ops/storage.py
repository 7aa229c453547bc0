"""Opens the store that the config names."""

import secrets
from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from pathlib import Path

from daemon.config.settings import ServerSettings
from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.model.errors import CannotStart
from daemon.ops.state_dir import DATABASE
from daemon.store import Store, open_sqlite


def open_store(server: ServerSettings, clock: Clock) -> AbstractAsyncContextManager[Store]:
    if server.database is None:
        return open_sqlite(server.state_dir / DATABASE, clock, Bus())
    require_postgresql()
    from daemon.store.postgresql.store import open_postgresql

    url, node = server.database.get_secret_value(), _node_id(server.state_dir)
    return open_postgresql(url, node, server.lease, clock, Bus())


def require_postgresql() -> None:
    if find_spec("psycopg") is None:
        raise CannotStart("PostgreSQL needs an extra: install Tidings with [postgresql]")


def _node_id(state_dir: Path) -> str:
    """Return this node's id. It outlasts a restart, so that the node knows its own claims."""
    path = state_dir / "node-id"
    try:
        path.touch()
        if not (node := path.read_text().strip()):
            path.write_text(node := secrets.token_hex(8))
    except OSError as error:
        raise CannotStart(f"cannot write {path}: {error.strerror}") from None
    return node
