"""How the daemon is doing, gathered for the API, the metrics and systemd."""

from collections.abc import Collection, Mapping
from datetime import datetime
from importlib.metadata import version
from typing import NamedTuple, Self

from pydantic import BaseModel

from daemon.breaker import BreakerState
from daemon.feedback.posters import FeedbackPosters, FeedbackStats
from daemon.loading import CurrentSetup
from daemon.model.clock import Clock, moment, moment_if
from daemon.model.delivery import INBOX, Status
from daemon.model.errors import Unavailable
from daemon.ops.backlog import Backlog, find_backlogs
from daemon.ops.health import (
    ChannelFacts,
    ChannelHealth,
    ChannelState,
    OverallHealth,
    channel_health,
    overall_health,
)
from daemon.ops.keys import KeyRegistry
from daemon.ops.reloader import Reloader, ReloadResult
from daemon.ops.review import Removal
from daemon.queue.dispatcher import Dispatcher
from daemon.queue.dispatchers import Dispatchers
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction
from daemon.store.activity import LastOutcome
from daemon.store.installation import UNROUTED, WEB_PUSH_DROPPED
from daemon.supervision import SupervisedLoop

_ADDRESSES_SHOWN = 100

_Counts = dict[str, dict[str, int]]


class _Stored(NamedTuple):
    """What the store has of one channel, beside its counts."""

    is_paused: bool
    oldest_queued_at: float | None
    is_retrying: bool
    last: LastOutcome | None


class ChannelStats(BaseModel):
    type: str
    name: str
    enabled: bool
    paused: bool
    breaker: BreakerState
    services: dict[str, BreakerState]
    queued: int
    sending: int
    held: int
    sent: int
    dead: int
    oldest_seconds: float
    health: ChannelHealth
    last_sent_at: datetime | None
    last_error: str | None
    """Of a fault, a refusal or a deferral. A success clears it."""
    last_error_at: datetime | None
    is_removed: bool
    cannot_start: str | None
    backlog: Backlog | None
    """Set if it will not leave as the config now says."""


class Stats(BaseModel):
    channels: dict[str, ChannelStats]
    web_push_dropped: int
    unrouted: int
    inbox_stored: int
    dead_letters: int
    attachment_bytes: dict[str, int] = {}
    """Of the 20 tenants that have most."""
    feedback: dict[str, FeedbackStats] = {}


_TENANTS_SHOWN = 20
_NO_STATS = Stats(channels={}, web_push_dropped=0, unrouted=0, inbox_stored=0, dead_letters=0)


class ReloadStatus(BaseModel):
    ok: bool
    at: datetime
    problems: list[str]
    warnings: list[str]
    restart_required: list[str]
    removed: list[Removal]

    @classmethod
    def of(cls, result: ReloadResult, **more: object) -> Self:
        return cls.model_validate({"ok": not result.problems, **result._asdict(), **more})


class AddressOff(BaseModel):
    channel: str
    address: str
    since: datetime
    detail: str


class FullStatus(Stats):
    version: str
    started_at: datetime
    config: str | None
    public_url: str
    health: OverallHealth
    troubles: list[str]
    reload: ReloadStatus
    addresses_off: list[AddressOff]
    refused_tokens: int


class StatusReporter:
    def __init__(
        self,
        store: Store,
        current: CurrentSetup,
        dispatchers: Dispatchers,
        posters: FeedbackPosters,
        workers: Collection[Worker],
        reloader: Reloader,
        keys: KeyRegistry,
        clock: Clock,
    ) -> None:
        self.loops: list[SupervisedLoop] = []
        self._store = store
        self._current = current
        self._dispatchers = dispatchers
        self._posters = posters
        self._workers = workers
        self._reloader = reloader
        self._keys = keys
        self._clock = clock
        self._started_at = clock.now()

    @property
    def workers(self) -> list[Worker]:
        dispatchers, posters = self._dispatchers.by_channel, self._posters.by_name
        return [*self._workers, *dispatchers.values(), *posters.values()]

    def has_stopped_workers(self) -> bool:
        return any(worker.is_stopped for worker in self.workers)

    def failing(self) -> dict[str, str | None]:
        """Return every background job by its name, with what is wrong with it."""
        instances = self._current.setup.channels.values()
        loops = (*self.loops, *self._store.loops, *(each.background for each in instances))
        workers = {f"the worker for {worker.name}": worker.trouble for worker in self.workers}
        return workers | {loop.name: loop.trouble for loop in loops}

    def troubles(self, *, with_causes: bool = True) -> list[str]:
        """Return what is wrong. Without causes, it is fit for a caller who has no key."""
        store, found = self._store, []
        if store.damage:
            cause = f" ({store.damage})" if with_causes else ""
            found.append(f"the database is damaged{cause}. {store.how_to_restore}")
        elif store.trouble:
            found.append(store.trouble if with_causes else "the database cannot be written")
        if failing := [f"{name} {why}" for name, why in self.failing().items() if why]:
            found += failing if with_causes else ["a background job is failing"]
        return found

    async def check(self, *, with_causes: bool = True) -> list[str]:
        """Return the troubles, after trying whether the database can be written again."""
        if self._store.trouble:
            await self._store.settled()
        return self.troubles(with_causes=with_causes)

    async def stats(self) -> Stats:
        dispatchers = dict(self._dispatchers.by_channel)

        def read(tx: Transaction) -> tuple[_Counts, dict[str, int], dict[str, _Stored]]:
            outcomes = tx.activity.last_outcomes()
            stored = {
                c: _Stored(
                    tx.channels.paused_since(c) is not None,
                    tx.queue.oldest_queued_at(c),
                    tx.queue.is_retrying(c),
                    outcomes.get(c),
                )
                for c in dispatchers
            }
            return tx.deliveries.counts_by_status(), tx.installation.counters(), stored

        counts, counters, stored = await self._store.read(read)
        configured = self._current.setup.channels
        found = await find_backlogs(self._store, self._current.setup, self._dispatchers)
        backlogs = {backlog.channel: backlog for backlog in found}
        # A channel that was removed shows for as long as it has a backlog.
        shown = [c for c in {**configured, **dispatchers} if c in dispatchers]
        waiting = {*backlogs, *(c for c in counts if counts[c].get(Status.QUEUED))}
        shown = [c for c in shown if c in configured or c in waiting]
        return Stats(
            channels={
                c: self._channel(dispatchers[c], counts.get(c, {}), backlogs.get(c), stored[c])
                for c in shown
            },
            web_push_dropped=counters.get(WEB_PUSH_DROPPED, 0),
            unrouted=counters.get(UNROUTED, 0),
            inbox_stored=counts.get(INBOX, {}).get(Status.SENT, 0),
            dead_letters=sum(map(_dead_letters, counts.values())),
            attachment_bytes=await self._store.read(
                lambda tx: tx.files.largest_totals(_TENANTS_SHOWN)
            ),
            feedback=await self._posters.stats(),
        )

    async def full(self) -> FullStatus:
        try:
            stats = await self.stats()
            off = await self._store.read(lambda tx: tx.addresses.switched_off(_ADDRESSES_SHOWN))
            troubles = await self.check()
        except Unavailable as error:
            # Now is when the rest of the status matters most.
            stats, off, troubles = _NO_STATS, [], self.troubles() or [str(error)]
        path = self._current.setup.path
        return FullStatus(
            **dict(stats),
            version=version("tidings"),
            started_at=moment(self._started_at),
            config=str(path) if path else None,
            public_url=self._current.renderer.public_url,
            health=overall_health(
                troubles,
                {name: channel.health for name, channel in stats.channels.items()},
                stats.dead_letters,
                stats.feedback,
                self._reloader.last,
            ),
            troubles=troubles,
            refused_tokens=self._keys.refused,
            reload=ReloadStatus.of(self._reloader.last),
            addresses_off=[
                AddressOff(
                    channel=state.channel,
                    address=state.address,
                    since=moment(state.off_since or 0),
                    detail=state.off_detail or "",
                )
                for state in off
            ],
        )

    async def line(self) -> str:
        try:
            stats = await self.stats()
        except Unavailable as error:
            return str(error)
        queued = sum(channel.queued for channel in stats.channels.values())
        parts = [f"{queued} queued, {stats.dead_letters} dead", *self.troubles()]
        for name, channel in stats.channels.items():
            if channel.paused or channel.health.state is ChannelState.FAILING:
                parts.append(f"{name} is {'paused' if channel.paused else 'failing'}")
        if self._reloader.last.problems:
            parts.append("the last reload failed")
        return "; ".join(parts)

    def _channel(
        self,
        dispatcher: Dispatcher,
        by_status: Mapping[str, int],
        backlog: Backlog | None,
        stored: _Stored,
    ) -> ChannelStats:
        sender, now = dispatcher.sender, self._clock.steady()
        instance = self._current.setup.channels.get(dispatcher.id)
        settings = instance.settings if instance else sender.settings
        states, broken = sender.breakers.states(now), self._current.setup.broken.get(dispatcher.id)
        breaker = max(states.values(), key=list(BreakerState).index, default=BreakerState.CLOSED)
        facts = ChannelFacts(
            id=dispatcher.id,
            is_enabled=instance is not None and settings.enabled,
            is_paused=stored.is_paused,
            cannot_start=broken.problem if broken else None,
            backlog=backlog,
            is_breaker_open=breaker is not BreakerState.CLOSED,
            last=stored.last,
            is_retrying=stored.is_retrying,
            oldest_seconds=round(max(now - (stored.oldest_queued_at or now), 0), 3),
            longest_send=sender.longest_send,
        )
        last = stored.last or LastOutcome(None, None, None, None)
        return ChannelStats(
            type=settings.type,
            name=settings.name or dispatcher.id,
            enabled=facts.is_enabled,
            paused=facts.is_paused,
            breaker=breaker,
            services={service: state for service, state in states.items() if service},
            queued=by_status.get(Status.QUEUED, 0),
            sending=sender.running,
            held=by_status.get(Status.HELD, 0),
            sent=by_status.get(Status.SENT, 0),
            dead=_dead_letters(by_status),
            oldest_seconds=facts.oldest_seconds,
            health=channel_health(facts, self._clock.now()),
            last_sent_at=moment_if(last.sent_at),
            last_error=last.detail or last.outcome,
            last_error_at=moment_if(last.failed_at),
            is_removed=instance is None,
            cannot_start=facts.cannot_start,
            backlog=backlog,
        )


def _dead_letters(by_status: Mapping[str, int]) -> int:
    return sum(by_status.get(status, 0) for status in Status if status.is_dead_letter)
