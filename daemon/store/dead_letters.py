"""Dead letters: the dead deliveries that can still be replayed."""

from collections.abc import Collection
from typing import NamedTuple

from daemon.model.delivery import Delivery
from daemon.store.deliveries import COLUMNS, read
from daemon.store.sql import Tables, marks, where

_DEAD = "status = 'dead' AND purged = 0"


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
        """History goes on saying that they died."""
        self._sql.run(
            f"UPDATE deliveries SET purged = 1 WHERE id IN {marks(ids)} AND {_DEAD}", *ids
        )

    def died_before(self, cutoff: float, limit: int) -> list[int]:
        query = f"SELECT id FROM deliveries WHERE {_DEAD} AND finished_at < ? LIMIT ?"
        return self._sql.column(query, cutoff, limit)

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
        query = f"SELECT {COLUMNS} FROM deliveries d WHERE {_DEAD} AND {condition}"
        return read(self._sql.rows(f"{query} ORDER BY id {order} LIMIT ?", *values, limit))
