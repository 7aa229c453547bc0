"""Deleting what has had its time, a bounded step a call."""

from collections.abc import Sequence

from daemon.store.sql import Tables

# An event stays in history while any delivery is pending, a dead letter, or ended recently.
_IS_OVER = """NOT EXISTS (SELECT 1 FROM expansions WHERE event_id = e.id)
    AND NOT EXISTS (SELECT 1 FROM escalations WHERE event_id = e.id AND state = 'waiting')
    AND NOT EXISTS (
    SELECT 1 FROM deliveries d JOIN deliveries shown ON shown.id = coalesce(d.digest_id, d.id)
    WHERE d.event_id = e.id AND (shown.finished_at IS NULL OR shown.finished_at >= ?
                                 OR (shown.status = 'dead' AND shown.purged = 0)))"""


class Pruning(Tables):
    def old_events(self, cutoff: float, after: int, limit: int) -> list[int]:
        """The next events in history that were accepted before the cutoff."""
        rows = self._sql.rows(
            "SELECT id, created_at FROM events WHERE id > ? AND archived = 0 ORDER BY id LIMIT ?",
            after,
            limit,
        )
        return [event_id for event_id, created_at in rows if created_at < cutoff]

    def forget_events(self, ids: Sequence[int], cutoff: float, budget: int) -> int:
        """Returns how many of `ids` were dealt with before `budget` deliveries had gone."""
        for done, event_id in enumerate(ids):
            if not self._sql.value(
                f"SELECT 1 FROM events e WHERE id = ? AND {_IS_OVER}", event_id, cutoff
            ):
                continue
            budget -= self._delete("deliveries", "event_id = ?", event_id, budget)
            if budget <= 0:
                return done
            self._sql.run("DELETE FROM escalations WHERE event_id = ?", event_id)
            if self._sql.value("SELECT 1 FROM inbox WHERE event_id = ? LIMIT 1", event_id):
                self._sql.run(
                    "UPDATE events SET archived = 1, acknowledged_by = NULL WHERE id = ?", event_id
                )
            else:
                self._sql.run("DELETE FROM events WHERE id = ?", event_id)
        return len(ids)

    def read_inbox_rows(self, cutoff: float, limit: int) -> int:
        """A request for action stays for as long as it is open."""
        return self._delete("inbox", "read_at < ? AND open = 0", cutoff, limit)

    def idempotency_keys(self, cutoff: float, limit: int) -> int:
        return self._delete("idempotency_keys", "created_at < ?", cutoff, limit)

    def access_tokens(self, now: float, limit: int) -> int:
        return self._delete("access_tokens", "expires_at < ?", now, limit)

    def waits(self, cutoff: float, limit: int) -> int:
        return self._sql.run(
            """DELETE FROM waits WHERE (channel, scope, name) IN (
                   SELECT channel, scope, name FROM waits WHERE until < ? LIMIT ?)""",
            cutoff,
            limit,
        )

    def _delete(self, table: str, condition: str, value: object, limit: int) -> int:
        chosen = f"SELECT rowid FROM {table} WHERE {condition} LIMIT ?"
        return self._sql.run(f"DELETE FROM {table} WHERE rowid IN ({chosen})", value, limit)
