"""Dead letters: the dead and dropped deliveries that can still be replayed."""

from collections.abc import Collection
from typing import NamedTuple

from daemon.model.delivery import Delivery, PastReplay
from daemon.model.event import OWN_TYPE_PREFIX
from daemon.store.deliveries import COLUMNS, parse_list, read
from daemon.store.sql import Tables, dump, marks, where

# Word for word the condition of the index `dead_letters`.
IS_DEAD_LETTER = "(status = 'dead' OR status = 'dropped') AND purged = 0"
_CAUSE = "replace(detail, coalesce(address, ''), '…')"
_REPLAYS_KEPT = 10


class DeadFilter(NamedTuple):
    tenant: str | None = None
    channel: str | None = None
    ids: Collection[int] | None = None
    """Of dead letters, or of deliveries that are part of a dead digest."""
    reason: str | None = None
    detail: str | None = None
    """As in a `DeadCause`."""
    died_by: float | None = None


class DeadCause(NamedTuple):
    channel: str
    reason: str
    detail: str
    """The provider's words, without the address."""
    letters: int
    last_at: float


class DeadLetters(Tables):
    def newest(self, wanted: DeadFilter, before: int | None, limit: int) -> list[Delivery]:
        return self._find(wanted, {"id < ?": before}, "DESC", limit)

    def oldest(self, wanted: DeadFilter, after: int, limit: int) -> list[Delivery]:
        return self._find(wanted, {"id > ?": after}, "ASC", limit)

    def causes(self, wanted: DeadFilter, limit: int) -> list[DeadCause]:
        """Return the groups of letters that died alike, the largest first."""
        condition, values = _condition(wanted)
        query = f"""SELECT channel, coalesce(reason, ''), {_CAUSE}, count(*), max(finished_at)
            FROM deliveries WHERE {condition} GROUP BY 1, 2, 3 ORDER BY 4 DESC, 5 DESC LIMIT ?"""
        return list(map(DeadCause._make, self._sql.rows(query, *values, limit)))

    def count(self, wanted: DeadFilter) -> tuple[int, float | None]:
        """Return how many there are, and when the last of them died."""
        condition, values = _condition(wanted)
        query = f"SELECT count(*), max(finished_at) FROM deliveries WHERE {condition}"
        found: tuple[int, float | None] = self._sql.row(query, *values)
        return found

    def why_none(self, tenant: str | None, ids: Collection[int]) -> list[str]:
        """Return why each id names no dead letter, if so: `discarded`, `not_dead` or `unknown`."""
        query = """SELECT d.tenant, shown.status IN ('dead', 'dropped'), shown.purged
            FROM deliveries d JOIN deliveries shown ON shown.id = coalesce(d.digest_id, d.id)
            WHERE d.id IN {}"""
        known = [row[1:] for row in self._sql.rows_in(query, ids) if tenant in (None, row[0])]
        others = [
            "discarded" if dead else "not_dead" for dead, purged in known if purged or not dead
        ]
        return others + ["unknown"] * (len(ids) - len(known))

    def note_replays(self, letters: Collection[Delivery], by: str, now: float) -> None:
        """Keep how these had died, for their timelines."""
        query = "SELECT id, replays FROM deliveries WHERE replays IS NOT NULL AND id IN {}"
        earlier, rows = dict(self._sql.rows_in(query, [each.id for each in letters])), []
        for each in letters:
            new = PastReplay(each.finished_at or now, each.reason or "", each.detail, now, by)
            replays = [*parse_list(earlier.get(each.id, "[]"), PastReplay._make), new]
            rows.append((dump(replays[-_REPLAYS_KEPT:]), each.id))
        # A digest's members too, since they may leave it.
        for column in ("id", "digest_id"):
            self._sql.run_many(f"UPDATE deliveries SET replays = ? WHERE {column} = ?", rows)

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
        (condition, values), (beyond, position) = _condition(wanted), where(cursor)
        query = f"SELECT {COLUMNS} FROM deliveries d WHERE {condition} AND {beyond}"
        rows = self._sql.rows(f"{query} ORDER BY id {order} LIMIT ?", *values, *position, limit)
        return read(rows)


def _condition(wanted: DeadFilter) -> tuple[str, list[object]]:
    condition, values = where(
        {
            "tenant = ?": wanted.tenant,
            "channel = ?": wanted.channel,
            "coalesce(reason, '') = ?": wanted.reason,
            f"{_CAUSE} = ?": wanted.detail,
            "finished_at <= ?": wanted.died_by,
        }
    )
    if wanted.ids is not None:
        condition += f""" AND id IN (
            SELECT coalesce(digest_id, id) FROM deliveries WHERE id IN {marks(wanted.ids)})"""
        values += wanted.ids
    return f"{IS_DEAD_LETTER} AND {condition}", values
