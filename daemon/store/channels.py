"""What is remembered of a channel across restarts and reloads."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from daemon.model.bus import queue_topic
from daemon.model.outcome import Scope
from daemon.store.config_items import ConfigItems, Gap, Missing, Progress, addresses_scope
from daemon.store.sql import Tables, marks


class ChannelStates(Tables):
    """Each channel's own values, its pauses, and the waits that its provider asked for."""

    def value(self, channel: str, name: str) -> str | None:
        query = "SELECT value FROM channel_values WHERE channel = ? AND name = ?"
        value: str | None = self._sql.value(query, channel, name)
        return value

    def set_value(self, channel: str, name: str, value: str) -> None:
        self._sql.run(
            """INSERT INTO channel_values VALUES (?, ?, ?)
               ON CONFLICT (channel, name) DO UPDATE SET value = excluded.value""",
            channel,
            name,
            value,
        )

    def paused_since(self, channel: str) -> float | None:
        since: float | None = self._sql.value("SELECT since FROM pauses WHERE channel = ?", channel)
        return since

    def pause(self, channel: str, now: float) -> None:
        self._sql.run(
            """INSERT INTO pauses VALUES (?, ?, 0) ON CONFLICT (channel)
               DO UPDATE SET since = coalesce(pauses.since, excluded.since)""",
            channel,
            now,
        )

    def resume(self, channel: str, now: float) -> None:
        self._sql.run(
            """UPDATE pauses SET total = total + ? - since, since = NULL
               WHERE channel = ? AND since IS NOT NULL""",
            now,
            channel,
        )
        self._sql.announce(queue_topic(channel))

    def add_downtime(self, seconds: float) -> None:
        """Count this time as a pause of every channel with a backlog, so that it ages nothing."""
        self._sql.run(
            """INSERT INTO pauses
               SELECT channel, NULL, ? FROM delivery_counts WHERE status = 'queued' AND total > 0
               ON CONFLICT (channel) DO UPDATE SET total = pauses.total + excluded.total
               WHERE pauses.since IS NULL""",
            seconds,
        )

    def wide_waits(self, channel: str, now: float) -> dict[tuple[Scope, str], float]:
        """Return the running waits of the channel and of its services."""
        if not self._sql.may_have_rows("waits"):
            return {}
        rows = self._sql.rows(
            """SELECT scope, name, until FROM waits
               WHERE channel = ? AND scope > 'address' AND until > ?""",
            channel,
            now,
        )
        return {(Scope(scope), name): until for scope, name, until in rows}

    def address_waits(
        self, channel: str, addresses: Collection[str], now: float
    ) -> dict[str, float]:
        if not self._sql.may_have_rows("waits"):
            return {}
        query = f"""SELECT name, until FROM waits
            WHERE channel = ? AND scope = 'address' AND name IN {marks(addresses)} AND until > ?"""
        return dict(self._sql.rows(query, channel, *addresses, now))

    def strikes(self, channel: str, scope: Scope, name: str) -> tuple[int, float]:
        """Return how often it was throttled since the last success, and when the last wait ends."""
        query = "SELECT strikes, until FROM waits WHERE channel = ? AND scope = ? AND name = ?"
        found: tuple[int, float] = self._sql.row(query, channel, scope.value, name) or (0, 0.0)
        return found

    def wait(self, channel: str, scope: Scope, name: str, until: float, strikes: int = 0) -> None:
        self._sql.run(
            """INSERT INTO waits VALUES (?, ?, ?, ?, ?) ON CONFLICT (channel, scope, name)
               DO UPDATE SET until = max(waits.until, excluded.until),
                             strikes = max(waits.strikes, excluded.strikes)""",
            channel,
            scope.value,
            name,
            until,
            strikes,
        )

    def clear_waits(self, channel: str, addresses: Collection[str] | None = None) -> None:
        """Forget the waits that providers asked for: all, or all that bar these addresses."""
        if addresses is None:
            self._sql.run("DELETE FROM waits WHERE channel = ?", channel)
            return
        self._sql.run("DELETE FROM waits WHERE channel = ? AND scope > 'address'", channel)
        self._sql.run_many(
            "DELETE FROM waits WHERE channel = ? AND scope = 'address' AND name = ?",
            [(channel, address) for address in addresses],
        )

    def clear_throttles(self, channel: str, names: Iterable[tuple[Scope, str]]) -> None:
        if self._sql.may_have_rows("waits"):
            self._sql.run_many(
                "DELETE FROM waits WHERE channel = ? AND scope = ? AND name = ? AND strikes > 0",
                ((channel, scope.value, name) for scope, name in names),
            )


class AddressState(NamedTuple):
    channel: str
    address: str
    moved_to: str | None
    off_since: float | None
    off_detail: str | None


class Addresses(Tables):
    """Addresses that have moved or are switched off. Any other has no row."""

    def states(self, addresses: Collection[str]) -> dict[tuple[str, str], AddressState]:
        """Return the states of these addresses, by channel and address."""
        if not self._sql.may_have_rows("addresses"):
            return {}
        rows = self._sql.rows_in("SELECT * FROM addresses WHERE address IN {}", addresses)
        return {row[:2]: AddressState(*row) for row in rows}

    def switched_off(self, limit: int) -> list[AddressState]:
        query = (
            "SELECT * FROM addresses WHERE off_since IS NOT NULL ORDER BY off_since DESC LIMIT ?"
        )
        return list(map(AddressState._make, self._sql.rows(query, limit)))

    def move(self, channel: str, address: str, new_address: str) -> None:
        self._sql.run(
            """INSERT INTO addresses (channel, address, moved_to) VALUES (?, ?, ?)
               ON CONFLICT (address, channel) DO UPDATE SET moved_to = excluded.moved_to""",
            channel,
            address,
            new_address,
        )

    def switch_off(self, channel: str, address: str, detail: str, now: float) -> bool:
        """Switch an address off, and return whether it was on."""
        statement = """INSERT INTO addresses (channel, address, off_since, off_detail)
            VALUES (?, ?, ?, ?) ON CONFLICT (address, channel) DO UPDATE
            SET off_since = excluded.off_since, off_detail = excluded.off_detail
            WHERE addresses.off_since IS NULL"""
        return bool(self._sql.run(statement, channel, address, now, detail))

    def make_up_for(self, off_since: Mapping[str, float]) -> None:
        """Have what these channels skipped since then, for an address that was off, looked at."""
        if off_since:
            gap_id = self._sql.ids.take()
            scopes = {addresses_scope(c): Missing(gap_id, since) for c, since in off_since.items()}
            ConfigItems(self._sql).add_gap(Gap(gap_id, scopes, Progress()))

    def switch_all_on(self, channel: str) -> None:
        query = "SELECT channel, address FROM addresses WHERE channel = ? AND off_since IS NOT NULL"
        self.switch_on(self._sql.rows(query, channel))

    def switch_on(self, addresses: Iterable[tuple[str, str]]) -> None:
        """Switch addresses on again, each given with its channel.

        What was skipped while they were off is then made up for, like a gap in the config.
        """
        keys = set(addresses)
        states = self.states({address for _, address in keys})
        known = keys & states.keys()
        off = sorted((states[key].off_since, key[0]) for key in known if states[key].off_since)
        self.make_up_for({channel: since or 0 for since, channel in reversed(off)})
        self._sql.run_many(
            "DELETE FROM addresses WHERE channel = ? AND address = ? AND moved_to IS NULL", known
        )
        self._sql.run_many(
            """UPDATE addresses SET off_since = NULL, off_detail = NULL
               WHERE channel = ? AND address = ?""",
            known,
        )
