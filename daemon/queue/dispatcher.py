"""Works off one channel's queue.

Each step is one transaction that records the sends that have ended and claims the next. So nothing
is claimed while outcomes cannot be recorded, and at most twice `concurrency` are ever unrecorded.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup

from daemon.channels.instance import ChannelInstance
from daemon.config.channel import DeviceChannelSettings
from daemon.loading import Live
from daemon.model.bus import queue_topic
from daemon.model.clock import Clock
from daemon.model.delivery import Reason, Status
from daemon.queue.choosing import Room
from daemon.queue.claiming import Claimed, claim
from daemon.queue.endings import end
from daemon.queue.recording import Result, record
from daemon.queue.rescue import left_by_a_crash
from daemon.queue.sender import Sender
from daemon.queue.tenures import Tenure
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction

_ORPHANS_A_STEP = 500
# While shutting down, a wait this short is sat out: it is a rate being kept, not an outage.
_DRAIN_PATIENCE = 1.5


class _Plan(NamedTuple):
    """What a step's transaction needs, taken beforehand: it must not touch the sender."""

    results: Sequence[Result]
    recovered: frozenset[str]
    orphaned: Sequence[range]
    """Positions that no instance is left to send."""
    retired: Sequence[tuple[Tenure, Sequence[range]]]
    room: Room


class Dispatcher(Worker):
    def __init__(self, channel_id: str, store: Store, live: Live, clock: Clock) -> None:
        super().__init__(f"channel {channel_id}", clock, store.bus, queue_topic(channel_id))
        self.id = channel_id
        self.sender = Sender(channel_id, live, clock, store.bus, self.signal)
        self.is_draining = False
        self._store = store
        self._live = live
        self._rescued = False
        self._may_claim = True
        self._tasks: TaskGroup

    def drain(self, *, may_claim: bool) -> None:
        """End once there is nothing to send without waiting, and all is recorded."""
        self.is_draining, self._may_claim = True, may_claim
        self.signal.wake()

    async def run(self) -> None:
        try:
            async with anyio.create_task_group() as self._tasks:
                await super().run()
                self._tasks.cancel_scope.cancel()
        finally:
            for tenure in (*self.sender.tenures.retired, self.sender.tenures.current):
                if tenure.instance:
                    await tenure.instance.close()

    async def step(self) -> float:
        sender = self.sender
        if not self._rescued:
            rescue = partial(left_by_a_crash, self.id, sender.settings.retry, self._clock.now())
            sender.results += await self._store.read(rescue)
            self._rescued = True
        self._tend_background()
        began = self._clock.steady()
        plan = self._plan(began)
        claimed, finished = await self._store.write(partial(self._transact, plan))
        del sender.results[: len(plan.results)]
        sender.recovered -= plan.recovered
        for errand in claimed.errands:
            sender.start(errand, self._tasks)
        for tenure in finished:
            self._dismiss(tenure)
        return self._rest(claimed, plan.room, began)

    def _plan(self, now: float) -> _Plan:
        sender, current = self.sender, self.sender.tenures.current
        two_stages = sender.settings if isinstance(sender.settings, DeviceChannelSettings) else None
        return _Plan(
            results=tuple(sender.results),
            recovered=frozenset(sender.recovered),
            orphaned=() if current.instance else tuple(current.positions),
            retired=[(tenure, tuple(tenure.positions)) for tenure in sender.tenures.retired],
            room=Room(
                slots=sender.free_slots(now) if self._may_claim else 0,
                started=sender.started,
                shut=sender.breakers.not_closed(),
                probes=sender.breakers.due_probes(now),
                service_limit=(two_stages or DeviceChannelSettings()).service_queue_limit,
            ),
        )

    def _transact(self, plan: _Plan, tx: Transaction) -> tuple[Claimed, list[Tenure]]:
        record(tx, self.id, plan.results, self._clock)
        for service in plan.recovered:
            tx.queue.end_fault_waits(self.id, service)
            tx.fallbacks.end_outage(self.id, service)
        # A reload may have brought the channel back since the plan was made.
        for span in () if self._live.setup.enabled(self.id) else plan.orphaned:
            if orphans := tx.queue.unclaimed_in(self.id, span, _ORPHANS_A_STEP):
                end(tx, orphans, Status.DEAD, Reason.CHANNEL_REMOVED, self._clock.now())
                return Claimed(next_send_at=0), []
        claimed = claim(
            tx, self.id, plan.room, self._clock, self._live.setup.config.server.timezone
        )
        return claimed, [
            tenure
            for tenure, spans in plan.retired
            if not any(tx.queue.has_any_in(self.id, span) for span in spans)
        ]

    def _rest(self, claimed: Claimed, room: Room, began: float) -> float:
        sender, now = self.sender, self._clock.steady()
        next_send_at = claimed.next_send_at
        if self._may_claim and len(claimed.errands) == room.slots:
            next_send_at = min(next_send_at, sender.rate.widens_at(sender.settings.rate))
        if self.is_draining and not (sender.running or sender.results or sender.recovered):
            patience = 0 if room.shut else _DRAIN_PATIENCE
            self.is_done = not self._may_claim or next_send_at > now + patience
        return min(next_send_at, claimed.next_expiry, sender.breakers.next_probe_at(began)) - now

    def _tend_background(self) -> None:
        """Only the current instance runs its background task: a bot has one poller."""
        for tenure in self.sender.tenures.retired:
            if tenure.background:
                tenure.background.cancel()
        current = self.sender.tenures.current
        if current.instance and current.background is None:
            current.background = anyio.CancelScope()
            self._tasks.start_soon(_run_within, current.background, current.instance)

    def _dismiss(self, tenure: Tenure) -> None:
        if not tenure.running:
            self.sender.tenures.retired.remove(tenure)
            if tenure.instance:
                self._tasks.start_soon(tenure.instance.close)


async def _run_within(scope: anyio.CancelScope, instance: ChannelInstance) -> None:
    with scope:
        await instance.run_background()
