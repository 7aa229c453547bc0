"""Claims on queued deliveries: their tokens and leases, and the sends that count against a rate."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from daemon.model.delivery import Reason
from daemon.store.queue import ENTRY, Entry, WaitCause
from daemon.store.sql import Tables

_CLAIMED = "channel = ? AND claim IS NOT NULL"


class Retry(NamedTuple):
    """How a delivery goes back into its queue after a claim."""

    attempts: int
    crashes: int = 0
    parts: int = 0
    wait_until: float | None = None
    wait_cause: WaitCause = WaitCause.BACKOFF


class Claims(Tables):
    def make(self, positions: Collection[int]) -> tuple[int, set[int]]:
        """Claim those of the positions that are free, and return the token with them.

        The attempt is counted now, so that a crash cannot forget it.
        """
        token = self._sql.ids.take()
        statement = """UPDATE queue
            SET claim = ?, node = ?, lease_until = ?, attempts = attempts + 1
            WHERE +claim IS NULL AND position IN {} RETURNING position"""
        rows = self._sql.rows_in(statement, positions, token, self._sql.node, self._sql.lease_end)
        return token, {position for (position,) in rows}

    def renew(self, claims: Iterable[tuple[int, int]]) -> None:
        """Extend the leases of these claims, each a position and its token."""
        self._sql.run_many(
            "UPDATE queue SET lease_until = ? WHERE position = ? AND claim = ?",
            ((self._sql.lease_end, *claim) for claim in claims),
        )

    def renew_all(self) -> None:
        """Extend the lease of every claim, on all nodes."""
        statement = "UPDATE queue SET lease_until = ? WHERE claim IS NOT NULL"
        self._sql.run(statement, self._sql.lease_end)

    def put_back(self, retries: Iterable[tuple[int, Retry]]) -> None:
        """End the claims on these deliveries, which stay queued."""
        self._sql.run_many(
            """UPDATE queue
               SET claim = NULL, attempts = ?, crashes = ?, parts = ?,
                   wait_until = ?, wait_cause = ?
               WHERE delivery_id = ?""",
            [(*retry[:4], int(retry.wait_cause), delivery_id) for delivery_id, retry in retries],
        )

    def withdraw(self, delivery_ids: Iterable[int], reason: Reason) -> None:
        """Mark running sends as not to be retried. They stop counting against `queue_limit`."""
        self._sql.run_many(
            """UPDATE queue SET withdrawn = ?, pool = NULL
               WHERE delivery_id = ? AND claim IS NOT NULL""",
            [(reason.value, delivery_id) for delivery_id in delivery_ids],
        )

    def abandoned(self, channel: str, *, own_too: bool) -> list[tuple[int, Entry]]:
        """Return the claims whose lease has run out: each token, and its entry before that."""
        if not (own_too or self._sql.is_shared):
            return []
        query = f"""SELECT claim, {ENTRY} - 1 FROM queue WHERE {_CLAIMED}
            AND (lease_until < ? OR node = ?){self._sql.skip_locked}"""
        rows = self._sql.rows(
            query, channel, self._sql.began_at, self._sql.node if own_too else None
        )
        return [(row[0], Entry._make(row[1:])) for row in rows]

    def seconds_to_next_lapse(self, channel: str) -> float:
        if not self._sql.is_shared:
            return math.inf
        until = self._sql.value(f"SELECT min(lease_until) FROM queue WHERE {_CLAIMED}", channel)
        return math.inf if until is None else float(until - self._sql.began_at)

    def note_ended_sends(self, channel: str, sends: int, now: float) -> None:
        self._sql.run_many("INSERT INTO ended_sends VALUES (?, ?)", [(channel, now)] * sends)

    def sends_since(self, channel: str, since: float) -> tuple[int, float | None]:
        """Return how many sends are running or have ended since then, and when the first ended."""
        self._sql.run("DELETE FROM ended_sends WHERE channel = ? AND ended_at <= ?", channel, since)
        found: tuple[int, float | None] = self._sql.row(
            f"""SELECT count(*) + (SELECT count(*) FROM queue WHERE {_CLAIMED}), min(ended_at)
                FROM ended_sends WHERE channel = ?""",
            channel,
            channel,
        )
        return found
