"""What moving a backlog reads, and the handovers to a channel's current settings."""

from collections.abc import Collection, Mapping

from daemon.model.bus import queue_topic
from daemon.model.delivery import Hold
from daemon.store.dead_letters import IS_DEAD_LETTER
from daemon.store.holds import HOLD_COLUMNS
from daemon.store.sql import Tables


class Moves(Tables):
    def backlog(self, channel: str, *, dead_too: bool) -> list[int]:
        """Return the ids of a channel's dead letters, queue and holds, each oldest first."""
        queries = [
            f"SELECT id FROM deliveries WHERE {IS_DEAD_LETTER} AND +channel = ? ORDER BY id",
            "SELECT delivery_id FROM queue WHERE channel = ? ORDER BY position",
            """SELECT h.delivery_id FROM holds h CROSS JOIN deliveries d ON d.id = h.delivery_id
               WHERE d.channel = ? ORDER BY h.delivery_id""",
        ]
        wanted = queries if dead_too else queries[1:]
        return [number for query in wanted for number in self._sql.column(query, channel)]

    def holds(self, ids: Collection[int]) -> dict[int, Hold]:
        query = f"SELECT h.delivery_id, {HOLD_COLUMNS} FROM holds h WHERE h.delivery_id IN {{}}"
        return {row[0]: Hold._make(row[1:]) for row in self._sql.rows_in(query, ids)}

    def places(
        self, channel: str, ids: Collection[int], now: float
    ) -> dict[int, tuple[bool, float | None]]:
        """Return for each that is queued whether it is bulk, and the seconds until it expires."""
        pause = self._sql.row("SELECT since, total FROM pauses WHERE channel = ?", channel)
        since, total = pause or (None, 0)
        aged_until = (now if since is None else since) - total
        query = "SELECT delivery_id, lane > 0, expires_at FROM queue WHERE delivery_id IN {}"
        rows = self._sql.rows_in(query, ids)
        return {number: (bool(bulk), expires_at - aged_until) for number, bulk, expires_at in rows}

    def remember_types(self, types: Mapping[str, str]) -> None:
        self._sql.run_many(
            """INSERT INTO channel_types VALUES (?, ?)
               ON CONFLICT (channel) DO UPDATE SET type = excluded.type""",
            types.items(),
        )

    def type_of(self, channel: str) -> str | None:
        query = "SELECT type FROM channel_types WHERE channel = ?"
        channel_type: str | None = self._sql.value(query, channel)
        return channel_type

    def hand_over(self, channel: str) -> None:
        """Have every node move the backlog of the channel's earlier settings to its current."""
        self._sql.run(
            """INSERT INTO handovers VALUES (?, ?)
               ON CONFLICT (channel) DO UPDATE SET before_id = excluded.before_id""",
            channel,
            self._sql.ids.take(),
        )
        self._sql.announce(queue_topic(channel))

    def handed_over_before(self, channel: str) -> int:
        query = "SELECT before_id FROM handovers WHERE channel = ?"
        return int(self._sql.value(query, channel) or 0)
