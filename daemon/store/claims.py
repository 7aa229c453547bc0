"""Claims on queued deliveries: their tokens and leases, and the sends that count against a rate."""

import math
from collections.abc import Collection, Iterable

from daemon.model.delivery import Reason
from daemon.store.queue import ENTRY, Entry
from daemon.store.sql import Tables, marks

_CLAIMED = "channel = ? AND claim IS NOT NULL"


class Claims(Tables):
    def make(self, entries: Iterable[Entry]) -> int:
        """Returns the token. The attempt is counted now, so that a crash cannot forget it."""
        shared = (self._sql.ids.take(), self._sql.node, self._sql.lease_end)
        self._sql.run_many(
            """UPDATE queue SET claim = ?, node = ?, lease_until = ?, attempts = attempts + 1
               WHERE position = ?""",
            ((*shared, entry.position) for entry in entries),
        )
        return shared[0]

    def renew(self, claims: Iterable[tuple[int, int]]) -> None:
        """Each is a position and its token."""
        self._sql.run_many(
            "UPDATE queue SET lease_until = ? WHERE position = ? AND claim = ?",
            ((self._sql.lease_end, *claim) for claim in claims),
        )

    def renew_all(self) -> None:
        """Every node's."""
        statement = "UPDATE queue SET lease_until = ? WHERE claim IS NOT NULL"
        self._sql.run(statement, self._sql.lease_end)

    def holders(self, positions: Collection[int]) -> dict[int, tuple[int | None, Reason | None]]:
        """By position: the token that holds it, and why it was withdrawn meanwhile, if it was."""
        query = f"SELECT position, claim, withdrawn FROM queue WHERE position IN {marks(positions)}"
        return {
            position: (token, Reason(withdrawn) if withdrawn else None)
            for position, token, withdrawn in self._sql.rows(query, *positions)
        }

    def put_back(
        self, position: int, attempts: int, wait_until: float | None, *, faulted: bool = False
    ) -> None:
        self._sql.run(
            """UPDATE queue SET claim = NULL, attempts = ?, wait_until = ?, faulted = ?
               WHERE position = ?""",
            attempts,
            wait_until,
            int(faulted),
            position,
        )

    def withdraw(self, delivery_id: int, reason: Reason) -> bool:
        """A running send cannot be called back. It gives up its place and will not be retried.

        Returns whether the delivery was claimed at all.
        """
        statement = """UPDATE queue SET withdrawn = ?, pool = NULL
            WHERE delivery_id = ? AND claim IS NOT NULL"""
        return bool(self._sql.run(statement, reason.value, delivery_id))

    def abandoned(self, channel: str, *, own_too: bool) -> list[tuple[int, Entry]]:
        """Those whose lease has run out: each token, with its entry as it was before the claim."""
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
        """How many are running on any node or have ended since then, and when the first did."""
        self._sql.run("DELETE FROM ended_sends WHERE channel = ? AND ended_at <= ?", channel, since)
        found: tuple[int, float | None] = self._sql.row(
            f"""SELECT count(*) + (SELECT count(*) FROM queue WHERE {_CLAIMED}), min(ended_at)
                FROM ended_sends WHERE channel = ?""",
            channel,
            channel,
        )
        return found
