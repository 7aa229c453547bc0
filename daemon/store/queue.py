"""The queue's rows: entering, waiting and leaving."""

from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import NamedTuple

from daemon.model.bus import queue_topic
from daemon.model.delivery import Delivery, Lane
from daemon.store.sql import Tables, marks

INTAKE = ":intake"
"""The pool of a push channel's events that its worker has not taken yet."""

# Word for word the condition of the index `queue_ready`.
_READY = f"claim IS NULL AND wait_until IS NULL AND behind = 0 AND pool != '{INTAKE}'"
ENTRY = (
    "position, delivery_id, event_id, tenant, service, address, queued_at, parts, crashes, attempts"
)
_ROWS_A_STEP = 5000
_TENANTS_TO_PROBE = 50
_PAUSED = "coalesce((SELECT total FROM pauses WHERE channel = ?1), 0)"


class WaitCause(IntEnum):
    """Why a queued delivery waits, which decides what ends the wait early."""

    BACKOFF = 0
    CHANNEL_FAULT = 1
    PUT_OFF = 2
    """The provider has asked for it."""
    EARLIER_SEND = 3
    """What it updates is being sent."""


class Entry(NamedTuple):
    """A row of the queue."""

    position: int
    delivery_id: int
    event_id: int
    tenant: str
    service: str
    address: str
    queued_at: float
    parts: int
    crashes: int
    attempts: int


class Place(NamedTuple):
    position: int
    queued_at: float
    behind: int


class EnqueueOptions(NamedTuple):
    """How deliveries are queued on one channel."""

    channel: str
    pool: str
    ordered: bool
    lane: Lane
    queued_at: float
    lifetime: float


class Queue(Tables):
    def add(self, options: EnqueueOptions, deliveries: Collection[tuple[Delivery, str]]) -> None:
        """Append deliveries, each with the service that it goes to."""
        first = self._sql.ids.take(len(deliveries))
        shared = (*options[:2], int(options.ordered), int(options.lane), options.queued_at)
        self._sql.run_many(
            """INSERT INTO queue (channel, pool, behind, lane, queued_at, expires_at,
                                  position, delivery_id, tenant, event_id, service, address)
               VALUES (?1, ?2,
                       CASE WHEN ?3 = 1 AND EXISTS (
                           SELECT 1 FROM queue WHERE channel = ?1 AND address = ?12
                       ) THEN 1 ELSE 0 END,
                       ?4, ?5,
                       ?6 + coalesce(
                           (SELECT coalesce(since, ?5) - total FROM pauses WHERE channel = ?1), ?5),
                       ?7, ?8, ?9, ?10, ?11, ?12)""",
            (
                (
                    *(*shared, min(options.lifetime, d.time_left or options.lifetime)),
                    *(position, d.id, d.tenant, d.event_id, service, d.address),
                )
                for position, (d, service) in enumerate(deliveries, first)
            ),
        )
        if options.ordered and self._overtakes(options.channel, options.lane):
            # Or it would wait at the back of a broadcast, behind its own address's copy of that.
            self._sql.run_many(
                "UPDATE queue SET lane = ?1 WHERE channel = ?2 AND address = ?3 AND lane > ?1",
                ((int(options.lane), options.channel, d.address) for d, _ in deliveries),
            )
        self._sql.announce(queue_topic(options.channel))

    def remove(self, delivery_ids: Iterable[int]) -> None:
        self._sql.run_many("DELETE FROM queue WHERE delivery_id = ?", zip(delivery_ids))

    def places_of(self, delivery_ids: Iterable[int]) -> list[Place]:
        """Return the first place that any of them has, unless it is being sent."""
        query = """SELECT position, queued_at, behind FROM queue
            WHERE +claim IS NULL AND delivery_id IN {} ORDER BY position LIMIT 1"""
        return list(map(Place._make, self._sql.rows_in(query, list(delivery_ids))))

    def take_place(self, delivery_id: int, place: Place) -> None:
        """Move a delivery that was just queued to a place that has just been left."""
        query = "SELECT channel, address, behind FROM queue WHERE delivery_id = ?"
        channel, address, behind = self._sql.row(query, delivery_id)
        if behind and not place.behind:
            self._sql.run(
                """UPDATE queue SET behind = 1 WHERE channel = ? AND address = ? AND behind = 0
                   AND +claim IS NULL AND +position > ?""",
                *(channel, address, place.position),
            )
        self._sql.run(
            "UPDATE queue SET position = ?, queued_at = ?, behind = ? WHERE delivery_id = ?",
            *(place.position, place.queued_at, min(behind, place.behind), delivery_id),
        )

    def wait_for_earlier_send(self, position: int, until: float) -> None:
        statement = "UPDATE queue SET wait_until = ?, wait_cause = ? WHERE position = ?"
        self._sql.run(statement, until, int(WaitCause.EARLIER_SEND), position)

    def end_waits_for_send(self, channel: str, address: str) -> None:
        self._sql.run(
            """UPDATE queue INDEXED BY queue_by_address SET wait_until = NULL
               WHERE channel = ? AND address = ? AND wait_cause = ?""",
            *(channel, address, int(WaitCause.EARLIER_SEND)),
        )

    def wake(self, channel: str) -> None:
        self._sql.announce(queue_topic(channel))

    # Choosing what goes next

    def end_waits(self, channel: str, now: float) -> bool:
        """End a step's worth of the waits that are over, and return whether there may be more."""
        return self._end_waits("wait_until <= ?", channel, now)

    def end_fault_waits(self, channel: str, service: str) -> None:
        """End a step's worth. The breaker keeps them fewer, and any others end by themselves."""
        self._end_waits(
            "wait_cause = ? AND service = ?", channel, int(WaitCause.CHANNEL_FAULT), service
        )

    def end_waits_for(self, channel: str, causes: Collection[WaitCause]) -> set[WaitCause]:
        """End a step's worth of these waits, and return the causes again if there may be more."""
        self.wake(channel)
        has_more = self._end_waits(f"wait_cause IN {marks(causes)}", channel, *map(int, causes))
        return set(causes if has_more else ())

    def _end_waits(self, condition: str, *values: object) -> bool:
        statement = f"""UPDATE queue SET wait_until = NULL WHERE position IN (
            SELECT position FROM queue WHERE channel = ? AND wait_until IS NOT NULL
            AND {condition} LIMIT ?)"""
        return self._sql.run(statement, *values, _ROWS_A_STEP) == _ROWS_A_STEP

    def postpone_address(self, channel: str, address: str, until: float) -> None:
        """Postpone a step's worth of what is ready for an address."""
        self._sql.run(
            f"""UPDATE queue SET wait_until = ?, wait_cause = ? WHERE position IN (
                SELECT position FROM queue INDEXED BY queue_by_address
                WHERE channel = ? AND address = ? AND {_READY} ORDER BY position LIMIT ?)""",
            until,
            int(WaitCause.PUT_OFF),
            channel,
            address,
            _ROWS_A_STEP,
        )

    def ready_services(self, channel: str) -> list[str]:
        """Return the services with something ready, by one seek in the index for each."""
        first = f"SELECT min(service) FROM queue WHERE channel = ? AND {_READY}"
        services = []
        service = self._sql.value(first, channel)
        while service is not None:
            services.append(service)
            service = self._sql.value(f"{first} AND service > ?", channel, service)
        return services

    def ready(self, channel: str, service: str, lane: Lane, after: str, limit: int) -> list[Entry]:
        """Return the oldest ready entries of up to `limit` tenants, going round from `after`."""
        query = f"""SELECT {ENTRY} FROM queue WHERE channel = ? AND service = ? AND lane = ?
            AND {_READY} AND tenant > ? ORDER BY tenant, position LIMIT ?{self._sql.skip_locked}"""
        found: list[Entry] = []
        tenants: set[str] = set()
        for start, end in ((after, None), ("", after)) if after else (("", None),):
            while len(tenants) < limit and (end is None or start < end):
                rows = self._sql.rows(query, channel, service, int(lane), start, limit)
                entries = [e for e in map(Entry._make, rows) if end is None or e.tenant <= end]
                found += entries
                tenants.update(entry.tenant for entry in entries)
                if len(entries) < limit:
                    break
                start = entries[-1].tenant
        return found

    def ready_except(
        self,
        channel: str,
        service: str,
        after: tuple[str, int],
        events: Collection[int],
        addresses: Collection[str],
        *,
        newest: bool = False,
    ) -> Entry | None:
        """Return the oldest or newest ready entry with none of these events and addresses.

        `after` is the tenant from which to go round, and the position past which to look.
        """
        query = f"""SELECT {ENTRY} FROM queue WHERE channel = ? AND service = ? AND lane = ?
            AND tenant = ? AND {_READY} AND position > ? AND event_id NOT IN {marks(events)}
            AND address NOT IN {marks(addresses)} ORDER BY position {"DESC" if newest else "ASC"}
            LIMIT 1{self._sql.skip_locked}"""
        rows = [
            self._sql.row(query, channel, service, int(lane), tenant, after[1], *events, *addresses)
            for lane in Lane
            for tenant in {
                e.tenant for e in self.ready(channel, service, lane, after[0], _TENANTS_TO_PROBE)
            }
        ]
        return (max if newest else min)((Entry(*row) for row in rows if row), default=None)

    def has_ready(self, channel: str, service: str, tenant: str) -> bool:
        """Return whether the tenant has something for a small audience ready."""
        query = f"""SELECT 1 FROM queue WHERE channel = ? AND service = ? AND lane = 0
            AND tenant = ? AND {_READY} LIMIT 1"""
        return bool(self._sql.value(query, channel, service, tenant))

    def has_immediate(self, channel: str) -> bool:
        query = "SELECT 1 FROM queue INDEXED BY queue_immediate WHERE channel = ? AND lane < 0"
        return bool(self._sql.value(f"{query} LIMIT 1", channel))

    def next_times(self, channel: str) -> tuple[float | None, float | None]:
        """Return when the next wait ends, and when the next delivery expires."""
        times: tuple[float | None, float | None] = self._sql.row(
            f"""SELECT
               (SELECT min(wait_until) FROM queue WHERE channel = ?1 AND wait_until IS NOT NULL),
               (SELECT expires_at FROM queue WHERE channel = ?1 AND claim IS NULL
                ORDER BY expires_at LIMIT 1) + {_PAUSED}""",
            channel,
        )
        return times

    # Looking at a channel as a whole

    def expired(self, channel: str, now: float, limit: int) -> list[int]:
        query = f"""SELECT delivery_id FROM queue WHERE channel = ?1 AND claim IS NULL
            AND expires_at <= ?2 - {_PAUSED} ORDER BY expires_at LIMIT ?3"""
        return self._sql.column(query, channel, now, limit)

    def time_left(self, channel: str, position: int, now: float) -> float:
        """Return the seconds until this entry expires."""
        query = f"SELECT expires_at + {_PAUSED} - ?2 FROM queue WHERE position = ?3"
        return float(self._sql.value(query, channel, now, position))

    def newest_position(self) -> int | None:
        position: int | None = self._sql.value("SELECT max(position) FROM queue")
        return position

    def has_any_in(self, channel: str, positions: range) -> bool:
        query = "SELECT 1 FROM queue WHERE position >= ? AND position < ? AND +channel = ? LIMIT 1"
        return bool(self._sql.value(query, positions.start, positions.stop, channel))

    def count_in(self, channel: str, positions: range) -> int:
        query = "SELECT count(*) FROM queue WHERE position >= ? AND position < ? AND +channel = ?"
        return int(self._sql.value(query, positions.start, positions.stop, channel))

    def oldest_queued_at(self, channel: str) -> float | None:
        # From the first of a short queue, so as not to pass over another channel's backlog.
        some = "SELECT position FROM queue WHERE channel = ? LIMIT 1000"
        count, first = self._sql.row(f"SELECT count(*), min(position) FROM ({some}) AS s", channel)
        query = """SELECT queued_at FROM queue WHERE +channel = ? AND position >= ?
            ORDER BY position LIMIT 1"""
        queued_at: float | None = self._sql.value(query, channel, first if count < 1000 else 0)
        return queued_at

    def is_retrying(self, channel: str) -> bool:
        """Return whether a delivery has failed, among the first that wait."""
        query = """SELECT 1 FROM (
            SELECT attempts FROM queue WHERE channel = ? AND wait_until IS NOT NULL
            ORDER BY wait_until DESC LIMIT 100) AS waiting WHERE attempts > 0 LIMIT 1"""
        return bool(self._sql.value(query, channel))

    def _overtakes(self, channel: str, lane: Lane) -> bool:
        """Return whether what enters this lane may go before something that is ready."""
        if lane is not Lane.ORDINARY:
            return lane is Lane.IMMEDIATE
        return any(self.ready(channel, s, Lane.BULK, "", 1) for s in self.ready_services(channel))
