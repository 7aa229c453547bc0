"""When each heartbeat was last heard, and when it is next due."""

from collections.abc import Collection
from typing import NamedTuple

from daemon.model.bus import DEADLINES
from daemon.store.sql import Tables


class Heartbeat(NamedTuple):
    name: str
    tenant: str
    schedule: str
    state: str
    """`new`, `up`, `late` or `failed`."""
    since: float
    """From when its next run is counted."""
    due_at: float
    pinged_at: float | None = None
    started_at: float | None = None
    run_id: str = ""
    seconds: float | None = None
    output: str = ""


class Heartbeats(Tables):
    def get(self, name: str) -> Heartbeat | None:
        row = self._sql.row("SELECT * FROM heartbeats WHERE name = ?", name)
        return row and Heartbeat(*row)

    def all(self) -> list[Heartbeat]:
        return list(map(Heartbeat._make, self._sql.rows("SELECT * FROM heartbeats ORDER BY name")))

    def deadlines(self, names: Collection[str]) -> dict[str, float]:
        return dict(
            self._sql.rows_in("SELECT name, due_at FROM heartbeats WHERE name IN {}", names)
        )

    def save(self, heartbeat: Heartbeat) -> None:
        self.delete(heartbeat.name)
        self._sql.insert("INSERT INTO heartbeats VALUES {}", [heartbeat])
        self._sql.announce(DEADLINES)

    def delete(self, name: str) -> None:
        self._sql.run("DELETE FROM heartbeats WHERE name = ?", name)
