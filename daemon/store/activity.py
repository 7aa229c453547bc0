"""How each channel's latest attempt ended, and its totals by the half hour."""

from typing import NamedTuple

from daemon.model.delivery import Attempt
from daemon.store.sql import Tables, where

SLOT_SECONDS = 1800


class LastOutcome(NamedTuple):
    sent_at: float | None
    failed_at: float | None
    """`None` if a success came later, like the next two."""
    outcome: str | None
    detail: str | None


class Totals(NamedTuple):
    sent: int = 0
    failed: int = 0
    """Attempts."""
    waiting: int = 0
    """The longest that the queue has been."""


def slot_at(now: float) -> int:
    return int(now // SLOT_SECONDS)


class Activity(Tables):
    def note_success(self, channel: str, now: float) -> None:
        self._sql.run(
            """INSERT INTO channel_outcomes (channel, sent_at) VALUES (?, ?) ON CONFLICT (channel)
               DO UPDATE SET sent_at = excluded.sent_at,
                             failed_at = NULL, outcome = NULL, detail = NULL""",
            *(channel, now),
        )

    def note_failure(self, channel: str, attempt: Attempt, detail: str) -> None:
        self._sql.run(
            """INSERT INTO channel_outcomes VALUES (?, NULL, ?, ?, ?) ON CONFLICT (channel)
               DO UPDATE SET failed_at = excluded.failed_at, outcome = excluded.outcome,
                             detail = excluded.detail""",
            *(channel, attempt.at + attempt.seconds, str(attempt.outcome), detail),
        )

    def forget_outcome(self, channel: str) -> None:
        self._sql.run("DELETE FROM channel_outcomes WHERE channel = ?", channel)

    def last_outcomes(self) -> dict[str, LastOutcome]:
        rows = self._sql.rows("SELECT * FROM channel_outcomes")
        return {channel: LastOutcome(*rest) for channel, *rest in rows}

    def add(self, channel: str, totals: Totals, now: float) -> None:
        self._sql.run(
            """INSERT INTO activity VALUES (?, ?, ?, ?, ?) ON CONFLICT (slot, channel) DO UPDATE
               SET sent = activity.sent + excluded.sent, failed = activity.failed + excluded.failed,
                   waiting = max(activity.waiting, excluded.waiting)""",
            *(slot_at(now), channel, *totals),
        )

    def since(self, first_slot: int, channel: str | None) -> dict[int, Totals]:
        """Return the totals by slot, of one channel or of all."""
        condition, values = where({"slot >= ?": first_slot, "channel = ?": channel})
        query = f"""SELECT slot, sum(sent), sum(failed), sum(waiting) FROM activity
            WHERE {condition} GROUP BY slot"""
        return {slot: Totals(*map(int, rest)) for slot, *rest in self._sql.rows(query, *values)}

    def prune(self, before_slot: int) -> None:
        self._sql.run("DELETE FROM activity WHERE slot < ?", before_slot)
