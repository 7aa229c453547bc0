"""Works off one channel's queue.

Each step is one transaction that records the sends that have ended and claims the next. So nothing
is claimed while outcomes cannot be recorded, and at most twice `concurrency` are ever unrecorded.
A step does not wait for the disk: if a power cut undoes it, its deliveries are still queued.
"""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup

from daemon.channels.instance import ChannelInstance
from daemon.config.channel import ChannelSettings, DeviceChannelSettings
from daemon.loading import CurrentSetup
from daemon.loading.remembered_types import recall_types
from daemon.model.bus import queue_topic
from daemon.model.clock import Clock
from daemon.model.errors import Unavailable
from daemon.queue.claiming import Claimed, InstanceAt, claim
from daemon.queue.cluster import HEARTBEATS_PER_LEASE, Cluster, background_lease
from daemon.queue.generations import Generation
from daemon.queue.recording import Result, record
from daemon.queue.recovery import abandoned_sends, after_reconnection, after_reset
from daemon.queue.selection import Capacity
from daemon.queue.sender import Sender
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction
from daemon.store.queue import WaitCause

_NO_LIMIT = 2**31
# While shutting down, a wait this short is sat out: it is a rate being kept, not an outage.
_DRAIN_GRACE = 1.5


class _Plan(NamedTuple):
    """What a step's transaction needs, taken beforehand: it must not touch the sender."""

    settings: ChannelSettings
    is_first: bool
    results: Sequence[Result]
    renewing: Sequence[tuple[int, int]]
    recovered: frozenset[str]
    resets: int
    reconnections: int
    ending_waits: frozenset[WaitCause]
    instance_at: InstanceAt | None
    retired: Sequence[tuple[Generation, Sequence[range]]]
    capacity: Capacity


class Dispatcher(Worker):
    """The worker of one channel id, across all its instances."""

    def __init__(
        self, channel_id: str, store: Store, current: CurrentSetup, cluster: Cluster, clock: Clock
    ) -> None:
        super().__init__(f"channel {channel_id}", clock, store, queue_topic(channel_id))
        self.id = channel_id
        self.sender = Sender(channel_id, current, clock, store, self.signal)
        self.is_draining = False
        self._current = current
        self._cluster = cluster
        self._is_first_step = True
        self._renewed_at = clock.steady()
        self._may_claim = True
        self._successors: set[str] = set()
        """The nodes that still had this channel after it was removed here."""
        self._tasks: TaskGroup
        self._sends: asyncio.TaskGroup
        """Not anyio's, in which each task costs more."""

    @property
    def trouble(self) -> str | None:
        shortage = self.sender.shortage
        return super().trouble or (shortage and f"is waiting: {shortage}")

    def drain(self, *, may_claim: bool) -> None:
        """End once there is nothing to send without waiting, and all is recorded."""
        self.is_draining, self._may_claim = True, may_claim
        self.signal.wake()

    async def run(self) -> None:
        try:
            async with anyio.create_task_group() as self._tasks, asyncio.TaskGroup() as self._sends:
                try:
                    await super().run()
                finally:
                    self.sender.cut_sends()
                self._tasks.cancel_scope.cancel()
        finally:
            for generation in (*self.sender.generations.retired, self.sender.generations.current):
                if generation.instance:
                    await generation.instance.close()

    async def step(self) -> float:
        sender = self.sender
        self._update_background()
        began = self._clock.steady()
        plan = self._plan(began)
        claimed, finished = await self._write(partial(self._transact, plan), must_sync=False)
        await self._sync_if_needed(claimed)
        self._is_first_step = False
        del sender.results[: len(plan.results)]
        sender.recovered -= plan.recovered
        sender.resets -= plan.resets
        sender.reconnections -= plan.reconnections
        if plan.renewing or not sender.running:
            self._renewed_at = began
        sender.turns = claimed.turns or sender.turns
        for job in claimed.jobs:
            sender.start(job, self._sends)
        for generation in finished:
            self._close_retired(generation)
        return self._seconds_to_rest(claimed, plan.capacity, began)

    async def _sync_if_needed(self, claimed: Claimed) -> None:
        """Sync the claims of what a later event may resolve or cancel.

        That goes only to those who may have had the message, which a power cut must not hide.
        """
        if any(e.thread or e.subject for job in claimed.jobs for e in job.content.events):
            with suppress(Unavailable):  # An alert matters more than its resolution.
                await self._store.sync()

    def _plan(self, now: float) -> _Plan:
        sender, lease = self.sender, self._store.lease or math.inf
        two_stages = sender.settings if isinstance(sender.settings, DeviceChannelSettings) else None
        # A little less than a beat, since it is the cluster's beat that wakes us for it.
        is_renewal_due = now - self._renewed_at > lease / (HEARTBEATS_PER_LEASE + 1)
        return _Plan(
            settings=sender.settings,
            is_first=self._is_first_step,
            results=tuple(sender.results),
            renewing=sender.running_claims() if is_renewal_due else (),
            recovered=frozenset(sender.recovered),
            resets=sender.resets,
            reconnections=sender.reconnections,
            ending_waits=frozenset(sender.ending_waits),
            instance_at=sender.generations.snapshot(),
            retired=[(each, each.positions) for each in sender.generations.retired],
            capacity=Capacity(
                slots=sender.free_slots if self._may_claim else 0,
                room=sender.room,
                started=sender.started,
                turns=sender.turns,
                failing=sender.breakers.not_closed(),
                probes=sender.breakers.due_probes(now),
                service_limit=two_stages.service_queue_limit if two_stages else _NO_LIMIT,
                rate=sender.settings.rate,
            ),
        )

    def _transact(self, plan: _Plan, tx: Transaction) -> tuple[Claimed, list[Generation]]:
        """Record and claim. Also returns the retired generations with nothing left to send."""
        self._record(plan, tx)
        setup = self._current.setup
        if setup.enabled(self.id):
            self._successors.clear()
            if self._follows_handover(plan, tx):
                return Claimed(), []
        elif self._is_left_to_others(tx):
            return Claimed(), [generation for generation, _ in plan.retired]
        claimed = claim(tx, setup, self.id, plan.capacity, plan.instance_at, self._clock)
        events = (event for job in claimed.jobs for event in job.content.events)
        recall_types(tx, setup.catalog, events)
        return claimed, [
            generation
            for generation, spans in plan.retired
            if not any(tx.queue.has_any_in(self.id, span) for span in spans)
        ]

    def _follows_handover(self, plan: _Plan, tx: Transaction) -> bool:
        """Return whether a resume or reset, perhaps on another node, has outdated the plan."""
        if not (ends := [generation.retired_at for generation, spans in plan.retired if spans]):
            return False
        if (before := tx.moves.handed_over_before(self.id)) <= min(ends):
            return False
        tx.after_commit(lambda: self.sender.use_current_settings(before))
        return True

    def _is_left_to_others(self, tx: Transaction) -> bool:
        """Return whether another node sends this removed channel's backlog.

        That holds even once they have removed it too: the last of them finishes what it admitted.
        """
        running = tx.nodes.running()
        self._successors.update(node for node, channels in running.items() if self.id in channels)
        return not self._successors.isdisjoint(running)

    def _record(self, plan: _Plan, tx: Transaction) -> None:
        record(tx, self.id, plan.results, self._clock)
        if plan.renewing:
            tx.claims.renew(plan.renewing)
        # Only after those two, so that a node that comes late keeps what nobody has taken over.
        retry, now = plan.settings.retry, self._clock.now()
        abandoned = abandoned_sends(tx, self.id, retry, now, own_too=plan.is_first)
        record(tx, self.id, abandoned, self._clock)
        if plan.settings.rate:
            ended = sum(result.outcome is not None for result in (*plan.results, *abandoned))
            tx.claims.note_ended_sends(self.id, ended, self._clock.steady())
        for service in plan.recovered:
            tx.queue.end_fault_waits(self.id, service)
            tx.fallbacks.end_outage(self.id, service)
        left = tx.queue.end_waits_for(self.id, plan.ending_waits) if plan.ending_waits else set()
        if plan.resets:
            left |= after_reset(tx, self.id)
        if plan.reconnections:
            left |= after_reconnection(tx, self.id)
        if left or plan.ending_waits:
            tx.after_commit(lambda: self.sender.ending_waits.difference_update(plan.ending_waits))
            tx.after_commit(lambda: self.sender.end_waits(left))

    def _seconds_to_rest(self, claimed: Claimed, capacity: Capacity, began: float) -> float:
        sender, now = self.sender, self._clock.steady()
        if self.is_draining and not (sender.running or sender.results or sender.recovered):
            grace = 0 if capacity.failing else _DRAIN_GRACE
            self.is_done = not self._may_claim or claimed.next_send_at > now + grace
        probe_at = sender.breakers.next_probe_at(began)
        return min(claimed.next_send_at, claimed.next_expiry, probe_at) - now

    def _update_background(self) -> None:
        """Run the current instance's background work, on one node only: a bot has one poller."""
        generations = self.sender.generations
        is_ours = self._cluster.is_leader(background_lease(self.id))
        for generation in (
            generations.retired if is_ours else (*generations.retired, generations.current)
        ):
            if generation.background:
                generation.background.cancel()
                generation.background = None
        current = generations.current
        if is_ours and current.instance and current.background is None:
            current.background = anyio.CancelScope()
            self._tasks.start_soon(_run_within, current.background, current.instance)

    def _close_retired(self, generation: Generation) -> None:
        if not generation.running:
            self.sender.generations.retired.remove(generation)
            if generation.instance:
                self._tasks.start_soon(generation.instance.close)


async def _run_within(scope: anyio.CancelScope, instance: ChannelInstance) -> None:
    with scope:
        await instance.run_background()
