"""Acts when a time has come: an alert's end, a mute's end, or a heartbeat's deadline."""

import math
from collections.abc import Sequence
from functools import partial

from daemon.alerts import state
from daemon.alerts.announcer import THREADS_A_STEP
from daemon.alerts.heartbeats import Heartbeats
from daemon.alerts.tracker import AlertTracker, stop_if_none_is_open
from daemon.loading import CurrentSetup
from daemon.model.alert import News
from daemon.model.bus import DEADLINES
from daemon.model.clock import Clock
from daemon.model.escalation import StepState
from daemon.model.mute import Mute, MuteMatcher
from daemon.queue.worker import Worker
from daemon.routing.updates import head_of
from daemon.store import Store, Transaction

_ALERTS_A_STEP = 500
# After an outage, senders get this long to report what is still firing.
_SECONDS_TO_CATCH_UP = 300.0
_SMALLEST_JUMP = 5.0
_STALE = "Its alert went stale: nothing more was heard of it (alerts.stale_after)."


class DeadlineWorker(Worker):
    """Works from the store, so each deadline is met once, however many nodes there are."""

    def __init__(
        self,
        store: Store,
        current: CurrentSetup,
        tracker: AlertTracker,
        heartbeats: Heartbeats,
        clock: Clock,
    ) -> None:
        super().__init__("alerts, mutes and heartbeats", clock, store, DEADLINES)
        self._current = current
        self._tracker = tracker
        self._heartbeats = heartbeats
        self._clock_offset = clock.now() - clock.steady()

    async def step(self) -> float:
        offset = self._clock.now() - self._clock.steady()
        next_due = await self._write(partial(self._work, offset - self._clock_offset))
        self._clock_offset = offset
        return next_due - self._clock.now()

    def _work(self, jump: float, tx: Transaction) -> float:
        now = self._clock.now()
        # Only the wall clock runs while the machine is suspended, and no ping is heard then.
        if downtime := tx.installation.take_downtime() + (jump if jump > _SMALLEST_JUMP else 0):
            tx.alerts.put_off(now + _SECONDS_TO_CATCH_UP)
            self._heartbeats.excuse(tx, now - downtime, now)
        due = tx.alerts.due(now, _ALERTS_A_STEP)
        tx.isolate(due, partial(self._see_to, tx, now), lambda n, _: tx.alerts.delete([n]))
        if (ending := tx.mutes.next_to_end()) and ending[0].ends_at <= now:
            self._unmute(tx, *ending, now)
        times = (tx.alerts.next_due(), ending and ending[0].ends_at)
        known = [time for time in times if isinstance(time, float)]
        return min([self._heartbeats.fire_late(tx, now), *known], default=math.inf)

    def _see_to(self, tx: Transaction, now: float, ids: Sequence[int]) -> None:
        alerts = tx.alerts.get_many(ids)
        tx.alerts.delete({*ids} - {alert.id for alert in alerts})
        threads = list(dict.fromkeys(alert.thread for alert in alerts))[:THREADS_A_STEP]
        kept, gone = [], []
        for alert in (each for each in alerts if each.thread in threads):
            is_expired = alert.expires_at is not None and alert.expires_at <= now
            if is_expired and alert.is_open and alert.resolves_on_expiry:
                state.close(alert, self._current.setup.config.alerts, now)
            elif is_expired and not alert.news:
                gone.append(alert)
                continue
            elif alert.settles_at is not None and alert.settles_at <= now:
                state.settle(alert)
            elif alert.repeats_at is not None and alert.repeats_at <= now:
                alert.news = alert.news or News.REPEATED
            kept.append(alert)
        tx.alerts.save(kept)
        tx.alerts.delete(alert.id for alert in gone)
        for thread in {alert.thread for alert in gone if alert.is_open}:
            stop_if_none_is_open(tx, thread, StepState.CANCELLED, now)
            if not tx.alerts.live_in(thread) and (head := tx.threads.head(thread)):
                tx.events.note(head.id, _STALE)
        self._tracker.tell(tx, {alert.thread for alert in kept if alert.news}, now)

    def _unmute(self, tx: Transaction, mute: Mute, after: int, now: float) -> None:
        """Send the next of the alerts that the mute has kept from somebody."""

        def send(threads: Sequence[int]) -> None:
            for thread in threads:
                head = head_of(tx, thread) if tx.threads.was_muted(thread, mute.starts_at) else None
                if head and MuteMatcher([mute], head).covers_any():
                    self._tracker.send_unmuted(tx, head, now)

        threads = tx.alerts.live_threads(mute.tenant, after, THREADS_A_STEP)
        tx.isolate(threads, send, lambda *_: None)
        tx.mutes.advance(mute.id, threads[-1] if len(threads) == THREADS_A_STEP else None)
