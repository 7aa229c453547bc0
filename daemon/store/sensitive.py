"""The content of sensitive events, which is stored apart so that nothing reads it by mistake."""

from collections.abc import Collection

from daemon.model.bus import WIPING
from daemon.store.sql import Tables

MUST_EMPTY_LOG = "must_empty_log"
"""A row of `installation`, from a wipe until SQLite's write-ahead log has been emptied."""
# SQLite leaves stray copies of rows when it balances its tree, but only of their first page.
# This fills that page, and `secure_delete` overwrites the others.
_PADDING = bytes(4096)
_IS_NEEDED = """SELECT 1 WHERE EXISTS (SELECT 1 FROM expansions WHERE event_id = ?1)
    OR EXISTS (SELECT 1 FROM escalations WHERE event_id = ?1 AND +state = 'waiting')
    OR EXISTS (SELECT 1 FROM deliveries WHERE event_id = ?1
               AND (finished_at IS NULL OR +fallback_due = 1))"""


class SensitiveContents(Tables):
    def add(self, event_id: int, content: str) -> None:
        statement = "INSERT INTO sensitive_contents VALUES (?, ?, ?)"
        self._sql.run(statement, event_id, _PADDING, content)
        self._sql.run("INSERT INTO sensitive_checks VALUES (?, 0)", event_id)
        self._sql.announce(WIPING)

    def get_many(self, event_ids: Collection[int]) -> dict[int, str]:
        query = "SELECT event_id, content FROM sensitive_contents WHERE event_id IN {}"
        return dict(self._sql.rows_in(query, event_ids))

    def has(self, event_id: int) -> bool:
        query = "SELECT 1 FROM sensitive_contents WHERE event_id = ?"
        return bool(self._sql.value(query, event_id))

    def is_needed(self, event_id: int) -> bool:
        """Return whether the event has a delivery, a fallback or a step still to come."""
        return bool(self._sql.value(_IS_NEEDED, event_id))

    def recheck(self, event_ids: Collection[int]) -> None:
        """Have the sensitive ones among these looked at, since they may have nothing left to do."""
        statement = """UPDATE sensitive_checks SET check_at = 0
            WHERE +check_at > 0 AND event_id IN {} RETURNING event_id"""
        if self._sql.rows_in(statement, event_ids):
            self._sql.announce(WIPING)

    def next_checks(self, limit: int) -> list[tuple[int, float]]:
        query = "SELECT event_id, check_at FROM sensitive_checks ORDER BY check_at LIMIT ?"
        return self._sql.rows(query, limit)

    def check_again_at(self, event_id: int, at: float) -> None:
        self._sql.run("UPDATE sensitive_checks SET check_at = ? WHERE event_id = ?", at, event_id)

    def waiting_deliveries(self, event_id: int, limit: int) -> list[int]:
        query = "SELECT id FROM deliveries WHERE event_id = ? AND finished_at IS NULL LIMIT ?"
        return self._sql.column(query, event_id, limit)

    def wipe(self, event_id: int) -> None:
        for table in ("sensitive_contents", "sensitive_checks"):
            self._sql.run(f"DELETE FROM {table} WHERE event_id = ?", event_id)
        statement = "INSERT INTO installation VALUES (?, '') ON CONFLICT DO NOTHING"
        self._sql.run(statement, MUST_EMPTY_LOG)
