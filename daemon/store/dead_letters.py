"""Dead letters: the dead and dropped deliveries that can still be replayed."""

from collections.abc import Collection
from typing import NamedTuple

from daemon.model.delivery import Delivery
from daemon.model.event import OWN_TYPE_PREFIX
from daemon.store.deliveries import COLUMNS, read
from daemon.store.sql import Tables, marks, where

# Word for word the condition of the index `dead_letters`.
IS_DEAD_LETTER = "(status = 'dead' OR status = 'dropped') AND purged = 0"


class DeadFilter(NamedTuple):
    tenant: str | None = None
    channel: str | None = None
    ids: Collection[int] | None = None
    """Of dead letters, or of deliveries that are part of a dead digest."""


class DeadLetters(Tables):
    def newest(self, wanted: DeadFilter, before: int | None, limit: int) -> list[Delivery]:
        return self._find(wanted, {"id < ?": before}, "DESC", limit)

    def oldest(self, wanted: DeadFilter, after: int, limit: int) -> list[Delivery]:
        return self._find(wanted, {"id > ?": after}, "ASC", limit)

    def purge(self, ids: Collection[int]) -> None:
        """Take these off the list, so that they are not replayed and do not fall back any more."""
        self._sql.run_many(
            f"UPDATE deliveries SET purged = 1, fallback_due = 0 WHERE id = ? AND {IS_DEAD_LETTER}",
            zip(ids),
        )

    def unwarned(self, died_before: float, limit: int = 2**62) -> list[int]:
        query = f"""SELECT id FROM deliveries WHERE {IS_DEAD_LETTER}
            AND warned_at IS NULL AND finished_at < ? LIMIT ?"""
        return self._sql.column(query, died_before, limit)

    def mark_warned(self, ids: Collection[int], now: float) -> dict[str, int]:
        """Note that the operator is being told of these, and count them by channel.

        System events are not counted, or each warning that dies would cause the next.
        """
        unwarned = f"id IN {marks(ids)} AND {IS_DEAD_LETTER} AND warned_at IS NULL"
        counts = self._sql.rows(
            f"""SELECT channel, count(*) FROM deliveries WHERE {unwarned} AND NOT EXISTS (
                    SELECT 1 FROM events WHERE id = deliveries.event_id AND instr(type, ?) = 1)
                GROUP BY channel""",
            *ids,
            OWN_TYPE_PREFIX,
        )
        self._sql.run(f"UPDATE deliveries SET warned_at = ? WHERE {unwarned}", now, *ids)
        return dict(counts)

    def prunable(self, died_before: float, warned_before: float, limit: int) -> list[int]:
        query = f"""SELECT id FROM deliveries WHERE {IS_DEAD_LETTER}
            AND finished_at < ? AND warned_at <= ? ORDER BY id LIMIT ?"""
        return self._sql.column(query, died_before, warned_before, limit)

    def _find(
        self, wanted: DeadFilter, cursor: dict[str, object], order: str, limit: int
    ) -> list[Delivery]:
        condition, values = where(
            {**cursor, "tenant = ?": wanted.tenant, "channel = ?": wanted.channel}
        )
        if wanted.ids is not None:
            condition += f""" AND id IN (
                SELECT coalesce(digest_id, id) FROM deliveries WHERE id IN {marks(wanted.ids)})"""
            values += wanted.ids
        query = f"SELECT {COLUMNS} FROM deliveries d WHERE {IS_DEAD_LETTER} AND {condition}"
        return read(self._sql.rows(f"{query} ORDER BY id {order} LIMIT ?", *values, limit))
