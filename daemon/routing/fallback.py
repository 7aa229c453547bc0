"""Fallback: what died, or has waited long behind an open breaker, goes over another channel."""

import math
from collections.abc import Iterator

from daemon.loading import CurrentSetup
from daemon.model.bus import FALLBACKS, ReloadEnded, Report
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, Delivery, Hold, Reason, Status
from daemon.model.recipient import Target
from daemon.queue.lifecycle import withdraw
from daemon.queue.worker import Worker
from daemon.routing.audience import AudienceMatch
from daemon.routing.planning import Planner
from daemon.store import Store, Transaction

_STEP = 100
# For one that is due but is being probed with.
_SHORTEST_REST = 0.25
_UNUSED = (Status.SKIPPED, Status.DROPPED)
_UNDER_WAY = (Status.HELD, Status.QUEUED)


class FallbackWorker(Worker):
    """It works from the store, so a crash between a death and its fallback loses nothing."""

    def __init__(self, store: Store, current: CurrentSetup, clock: Clock) -> None:
        super().__init__("fallback", clock, store.bus, FALLBACKS)
        self._store = store
        self._current = current

    def __call__(self, report: Report) -> None:
        if isinstance(report, ReloadEnded):
            self.signal.wake()

    async def step(self) -> float:
        return await self._store.write(self._work) - self._clock.steady()

    def _work(self, tx: Transaction) -> float:
        """Returns when to look again."""
        steady, next_at = self._clock.steady(), math.inf
        dead = tx.fallbacks.take_dead(_STEP, tx.nodes.newer_nodes().channels)
        self._fall_back(tx, dead, waiting=False)
        if len(dead) == _STEP:
            return steady
        for outage in tx.fallbacks.outages():
            instance = self._current.setup.channels.get(outage.channel)
            if instance is None or instance.settings.fallback is None:
                continue
            patience = instance.settings.fallback_after
            if outage.since + patience <= steady:
                waiting = tx.fallbacks.take_waiting(outage, steady - patience, _STEP)
                self._fall_back(tx, waiting, waiting=True)
                if len(waiting) == _STEP:
                    return steady
            since = max(outage.since, tx.fallbacks.next_waiting_since(outage) or steady)
            next_at = min(next_at, max(since + patience, steady + _SHORTEST_REST))
        return next_at

    def _fall_back(self, tx: Transaction, originals: list[Delivery], *, waiting: bool) -> None:
        now = self._clock.now()
        for original, other in self._with_somewhere_to_go(tx, originals):
            if self._send_instead(tx, original, other, now, waiting=waiting) and waiting:
                withdraw(tx, [original], Reason.FELL_BACK, now, f"to {other}")

    def _with_somewhere_to_go(
        self, tx: Transaction, originals: list[Delivery]
    ) -> Iterator[tuple[Delivery, str]]:
        for original in originals:
            instance = self._current.setup.channels.get(original.channel)
            if other := instance and instance.settings.fallback:
                parts = tx.deliveries.members_of(original.id) if original.is_digest else [original]
                yield from ((part, other) for part in parts)

    def _send_instead(
        self, tx: Transaction, original: Delivery, other: str, now: float, *, waiting: bool
    ) -> bool:
        """Returns whether the other channel has taken it over, now or from a sibling before."""
        siblings = _siblings(tx, original, other)
        there = [each for each in siblings if each.channel == other]
        ours = [d for d in there if (d.fallback_from, d.step) == (original.channel, original.step)]
        if ours:
            return any(each.status in (Status.SENT, *_UNDER_WAY) for each in ours)
        if _is_covered(original, siblings, waiting=waiting):
            return False

        event = tx.events.get_many([original.event_id])[original.event_id]
        target = Target("fallback", (original.recipient,) if original.recipient else None, (other,))
        people = {original.recipient: [AudienceMatch(target, None)]} if original.recipient else {}
        drafts = Planner(tx, self._current.setup, event, now, original.step).draft([target], people)
        going = [draft for draft in drafts if draft.status is Status.QUEUED]
        was_used = any(each.status not in _UNUSED for each in there)
        addresses = [draft.address or "" for draft in going]
        used = tx.deliveries.addresses_used(event.id, original.step, other, addresses)
        for draft in going:
            if was_used or draft.address in used:
                draft.end(Status.SKIPPED, Reason.ALREADY_USED, now)
        # Held for no time at all: leaving a hold is what applies quiet hours and makes digests.
        key = f"fallback:{original.digest_id}" if original.digest_id and other != INBOX else None
        held = [(draft, Hold(now, now, key)) for draft in drafts if draft.status is Status.QUEUED]
        for draft in drafts:
            draft.fallback_from = original.channel
        for draft, hold in held:
            draft.hold(Reason.SCHEDULE, hold)
        tx.deliveries.save(drafts)
        tx.holds.add(held, bulk=False)
        return bool(held)


def _siblings(tx: Transaction, original: Delivery, other: str) -> list[Delivery]:
    """One that is part of a digest has the digest's status."""
    siblings = tx.fallbacks.siblings(original, [original.channel, other])
    for sibling in siblings:
        if sibling.digest_id:
            sibling.status = tx.deliveries.get_many([sibling.digest_id])[0].status
    return siblings


def _is_covered(original: Delivery, siblings: list[Delivery], *, waiting: bool) -> bool:
    """Another of the person's devices has got it; or, if this one is dead, still may."""
    good = (Status.SENT,) if waiting else (Status.SENT, *_UNDER_WAY)
    return bool(original.recipient) and any(
        (each.channel, each.step) == (original.channel, original.step) and each.status in good
        for each in siblings
    )
