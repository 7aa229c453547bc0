"""What belongs to the installation as a whole: its secrets, counters and remembered types."""

import secrets
from collections.abc import Mapping

from daemon.model.bus import DEADLINES, TYPES
from daemon.store.sql import Tables

WEB_PUSH_DROPPED = "web_push_dropped"
UNROUTED = "unrouted"
RESTORED = "restored"
"""Is set from a restore until the next start."""
FEEDBACK_POLLED = "feedback_polled"


class Installation(Tables):
    def setdefault(self, name: str, value: str) -> str:
        self._sql.run("INSERT INTO installation VALUES (?, ?) ON CONFLICT DO NOTHING", name, value)
        return str(self._sql.value("SELECT value FROM installation WHERE name = ?", name))

    def has(self, name: str) -> bool:
        return bool(self._sql.value("SELECT 1 FROM installation WHERE name = ?", name))

    def take(self, name: str) -> bool:
        """Delete a value, and return whether it was set."""
        return bool(self._sql.run("DELETE FROM installation WHERE name = ?", name))

    def note_running(self, now: float) -> None:
        """Record that a daemon was running at this time, by the steady clock."""
        self._sql.run(
            """INSERT INTO installation VALUES ('running_at', ?)
               ON CONFLICT (name) DO UPDATE SET value = excluded.value""",
            repr(now),
        )

    def last_running(self) -> float:
        query = "SELECT value FROM installation WHERE name = 'running_at'"
        return float(self._sql.value(query) or 0)

    def has_deadlines(self) -> bool:
        """Return whether any heartbeat or alert depends on the time in which a daemon ran."""
        query = """SELECT 1 WHERE EXISTS (SELECT 1 FROM heartbeats)
            OR EXISTS (SELECT 1 FROM alerts WHERE is_live = 1)"""
        return bool(self._sql.value(query))

    def add_downtime(self, seconds: float) -> None:
        """Note that no daemon could hear anything for this long, up to now."""
        if self.has_deadlines():
            self.setdefault("downtime", repr(seconds + self.take_downtime()))
            self._sql.announce(DEADLINES)

    def take_downtime(self) -> float:
        statement = "DELETE FROM installation WHERE name = 'downtime' RETURNING value"
        return float(self._sql.value(statement) or 0)

    def take_room(self, size: int) -> None:
        """Write this many bytes and delete them, so that the commit fails if they do not fit."""
        self._sql.run("INSERT INTO installation VALUES ('room', ?)", secrets.token_hex(size // 2))
        self._sql.run("DELETE FROM installation WHERE name = 'room'")

    def count(self, name: str) -> None:
        self._sql.run(
            "INSERT INTO counters VALUES (?, 1)"
            " ON CONFLICT (name) DO UPDATE SET value = counters.value + 1",
            name,
        )

    def counters(self) -> dict[str, int]:
        return dict(self._sql.rows("SELECT name, value FROM counters"))

    def remember_types(self, definitions: Mapping[tuple[str, int], str]) -> None:
        self._sql.announce(TYPES)
        self._sql.run_many(
            """INSERT INTO type_versions VALUES (?, ?, ?) ON CONFLICT (name, version) DO UPDATE
               SET definition = excluded.definition
               WHERE type_versions.definition != excluded.definition""",
            ((*key, definition) for key, definition in definitions.items()),
        )

    def remembered_types(self) -> dict[tuple[str, int], str]:
        rows = self._sql.rows("SELECT name, version, definition FROM type_versions")
        return {(name, version): definition for name, version, definition in rows}
