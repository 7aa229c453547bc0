"""Deletes what is past its retention, a bounded step a call."""

import time
from collections.abc import Sequence

from daemon.store.inbox_revisions import InboxRevisions
from daemon.store.sql import Tables
from daemon.store.threads import IS_HEAD

_STEP_SECONDS = 0.02
# An event stays in history while any delivery is pending, a dead letter, or ended recently,
# and while its question has time left or was closed recently.
_IS_NEEDED = """SELECT 1 WHERE EXISTS (SELECT 1 FROM expansions WHERE event_id = ?1)
    OR EXISTS (SELECT 1 FROM escalations WHERE event_id = ?1 AND state = 'waiting')
    OR EXISTS (SELECT 1 FROM questions WHERE id = (SELECT question FROM events WHERE id = ?1)
               AND coalesce(closed_at, expires_at) >= ?2)
    OR EXISTS (
        SELECT 1 FROM deliveries d JOIN deliveries shown ON shown.id = coalesce(d.digest_id, d.id)
        WHERE d.event_id = ?1 AND (
            shown.finished_at IS NULL OR shown.finished_at >= ?2 OR shown.fallback_due = 1
            OR (shown.status IN ('dead', 'dropped') AND shown.purged = 0)))"""
# So does an open alert's, if it has its latest text or is the last that somebody was sent.
_IS_OF_A_LIVE_ALERT = f"""SELECT 1 FROM events e WHERE id = ?
    AND EXISTS (SELECT 1 FROM alerts WHERE thread = e.thread AND +is_live = 1)
    AND (NOT EXISTS (SELECT 1 FROM events WHERE thread = e.thread AND id > e.id AND {IS_HEAD})
    OR EXISTS (
        SELECT 1 FROM deliveries d WHERE event_id = e.id
        AND (status IN ('sent', 'merged') OR reason = 'muted') AND NOT EXISTS (
            SELECT 1 FROM deliveries WHERE thread = e.thread AND recipient = d.recipient
            AND channel = d.channel AND id > d.id AND status = 'sent')))"""
# Its sender could no longer read an answer, though an inbox may still show the question.
_EXPIRE_QUESTION = """UPDATE questions SET state = 'expired', closed_at = ?2
    WHERE id = (SELECT question FROM events WHERE id = ?1) AND +state = 'open' AND NOT EXISTS (
        SELECT 1 FROM events WHERE question = questions.id AND id != ?1 AND +archived = 0)
    RETURNING id"""
# A digest is filed under one of its events. It stays for as long as any member does.
_OTHER_MEMBERS = "FROM deliveries m WHERE m.digest_id = deliveries.id AND +m.event_id != ?1"
_REFILE_DIGESTS = f"""UPDATE deliveries SET event_id = (SELECT max(+m.event_id) {_OTHER_MEMBERS})
    WHERE event_id = ?1 AND is_digest = 1 AND EXISTS (SELECT 1 {_OTHER_MEMBERS})"""


class Pruning(Tables):
    def old_events(self, cutoff: float, after: int, limit: int) -> list[int]:
        """Return the next events in history that were accepted before the cutoff."""
        rows = self._sql.rows(
            "SELECT id, created_at FROM events WHERE id > ? AND archived = 0 ORDER BY id LIMIT ?",
            after,
            limit,
        )
        return [event_id for event_id, created_at in rows if created_at < cutoff]

    def events(self, ids: Sequence[int], cutoff: float, budget: int) -> int:
        """Prune those that nothing needs. Returns how many it got through in `budget` rows."""
        deadline = time.monotonic() + _STEP_SECONDS
        for done, event_id in enumerate(ids):
            if done and time.monotonic() > deadline:
                return done
            if self._sql.value(_IS_NEEDED, event_id, cutoff) or self._sql.value(
                _IS_OF_A_LIVE_ALERT, event_id
            ):
                continue
            self._sql.run(_REFILE_DIGESTS, event_id)
            # Members first, so that none is ever left without its digest.
            for kind in ("is_digest = 0", "is_digest = 1"):
                budget -= self._delete("deliveries", f"event_id = ? AND {kind}", event_id, budget)
                if budget <= 0:
                    return done
            self._sql.run("DELETE FROM escalations WHERE event_id = ?", event_id)
            for question_id in self._sql.column(_EXPIRE_QUESTION, event_id, cutoff):
                InboxRevisions(self._sql).add_question(question_id)
            if self._sql.value("SELECT 1 FROM inbox WHERE event_id = ? LIMIT 1", event_id):
                self._sql.run(
                    "UPDATE events SET archived = 1, acknowledged_by = NULL WHERE id = ?", event_id
                )
            else:
                self._sql.run("DELETE FROM events WHERE id = ?", event_id)
        return len(ids)

    def read_inbox_rows(self, cutoff: float, limit: int) -> int:
        """Delete rows that were read before the cutoff, except open requests for action."""
        return self._delete("inbox", "read_at < ? AND open = 0", cutoff, limit)

    def archived_inbox_rows(self, before_id: int, limit: int) -> int:
        return self._delete("inbox", "archive_id < ? AND open = 0", before_id, limit)

    def audit_log(self, before_id: int, limit: int) -> int:
        return self._delete("audit_log", "id < ?", before_id, limit)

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
