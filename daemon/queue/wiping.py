"""Wipes each sensitive event once nothing of it is left to send, or it has gone stale."""

import math
import time

from daemon.model.bus import WIPING
from daemon.model.clock import Clock
from daemon.model.delivery import Reason
from daemon.model.escalation import StepState
from daemon.queue import lifecycle
from daemon.queue.transitions import Cause, Change
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction

_STEP = 100
_STEP_SECONDS = 0.02
_EXPIRED_A_STEP = 500
# For the ends that announce nothing, such as a step that an acknowledgement has called off.
_LONGEST_WAIT = 60.0
# Writers wait while the files are cleaned, so a run of wipes shares one cleaning.
_SECONDS_BETWEEN_SCRUBS = 1.0


class Wiper(Worker):
    def __init__(self, store: Store, clock: Clock) -> None:
        super().__init__("the wiping of sensitive events", clock, store, WIPING)
        self._must_scrub = False
        self._next_scrub_at = 0.0

    async def step(self) -> float:
        has_wiped, next_check_at = await self._write(self._check_due)
        self._must_scrub |= has_wiped
        if self._must_scrub and self._next_scrub_at <= self._clock.steady():
            self._must_scrub = not await self._store.scrub()
            self._next_scrub_at = self._clock.steady() + _SECONDS_BETWEEN_SCRUBS
        to_scrub = self._next_scrub_at - self._clock.steady() if self._must_scrub else math.inf
        return min(next_check_at - self._clock.now(), to_scrub)

    def _check_due(self, tx: Transaction) -> tuple[bool, float]:
        """Return whether any was wiped, and when the next is to be looked at."""
        now, deadline, has_wiped = self._clock.now(), time.monotonic() + _STEP_SECONDS, False
        for event_id, check_at in tx.sensitive.next_checks(_STEP):
            if check_at > now or time.monotonic() > deadline:
                break
            stale_at = tx.events.to_show([event_id])[event_id].stale_at
            if stale_at <= now and _expire_some(tx, event_id, now):
                continue
            if stale_at <= now or not tx.sensitive.is_needed(event_id):
                tx.sensitive.wipe(event_id)
                has_wiped = True
            else:
                tx.sensitive.check_again_at(event_id, min(stale_at, now + _LONGEST_WAIT))
        return has_wiped, next((at for _, at in tx.sensitive.next_checks(1)), math.inf)


def _expire_some(tx: Transaction, event_id: int, now: float) -> bool:
    """End what waits of a stale event, also on a paused channel. Returns whether any did."""
    tx.escalations.end(event_id, StepState.CANCELLED)
    waiting = tx.deliveries.get_many(tx.sensitive.waiting_deliveries(event_id, _EXPIRED_A_STEP))
    return bool(
        lifecycle.apply(tx, [Change(d, Cause.GIVE_UP, Reason.EXPIRED) for d in waiting], now)
    )
