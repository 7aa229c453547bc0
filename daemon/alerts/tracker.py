"""Keeps alerts up to date with their reports, and has what is news announced."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from daemon.alerts import state
from daemon.alerts.announcer import THREADS_A_STEP, Announcer
from daemon.alerts.dropping import without_dropped
from daemon.loading import CurrentSetup
from daemon.model.alert import Alert, AlertBatch
from daemon.model.delivery import Reason
from daemon.model.escalation import StepState
from daemon.model.event import Event, UpdateKind
from daemon.model.mute import MuteMatcher
from daemon.routing.escalation import stop_steps
from daemon.routing.route_actions import as_sent, why_silent
from daemon.routing.router import Checked, RequestBudget, Router
from daemon.routing.updates import copy_of
from daemon.store import Transaction

_MOST_GROUPS, _OTHER_MUTES = 10, -1
_TOLD_LATER = "Its news follows in an event of its own, since the request had too much to tell."
_SECONDS_FOR_THE_REST = 2.0
_MANY_ALERTS = 500


class AlertTracker:
    def __init__(self, current: CurrentSetup, router: Router) -> None:
        self._current = current
        self._router = router

    def accept(
        self, tx: Transaction, event: Event, batch: AlertBatch, budget: RequestBudget
    ) -> list[Event]:
        """Apply the reports that came with an event, and return the events that it has become.

        The first of them has its id.
        """
        setup = self._current.setup
        if any(report.is_firing for report in batch.reports) and why_silent(setup, event):
            return [self._router.accept(tx, Checked(event), budget)]
        # Each message about its alerts has the routes applied to it anew.
        event = as_sent(event)
        batch, dropped = without_dropped(setup, event, batch)
        if dropped and not batch.reports:
            return [self._router.accept(tx, Checked(replace(event, dropped=dropped)), budget)]
        events = self._apply(tx, event, batch, budget)
        if dropped and events:
            tx.events.note(events[0].id, f"Of one or more further alerts: {dropped}.")
        return events

    def _apply(
        self, tx: Transaction, event: Event, batch: AlertBatch, budget: RequestBudget
    ) -> list[Event]:
        setup, now = self._current.setup, event.created_at
        changes = state.apply_reports(tx, setup, event, batch)
        tx.alerts.save(changes.others)
        threads = list(dict.fromkeys(alert.thread for alert in changes.others if alert.news))
        groups = _opening_together(tx, event, changes.opened)
        told_now = THREADS_A_STEP if len(changes.others) < _MANY_ALERTS else 1
        if len(threads) > 1:
            rest = _SECONDS_FOR_THE_REST if len(threads) > told_now else 0.0
            event = replace(event, gather=max(event.gather or 0.0, rest))
        announcer = Announcer(tx, self._router, budget, now, event, batch)
        for group in groups:
            announcer.open(group)
        for thread in threads[:told_now]:
            announcer.tell(thread)
        for thread in {a.thread for a in changes.others if a.is_flapping and not a.is_open}:
            stop_if_none_is_open(tx, thread, StepState.RESOLVED, now)
        if not announcer.events and batch.is_stored_anyway:
            tx.events.add(event := replace(event, update_kind=UpdateKind.IGNORED))
            tx.events.note(event.id, _TOLD_LATER if threads else changes.why_no_news)
            return [event]
        return announcer.events

    def tell(self, tx: Transaction, threads: Collection[int], now: float) -> list[Event]:
        """Publish the news of these threads, whose alerts have been saved with it."""
        announcer = Announcer(tx, self._router, RequestBudget(), now, together=len(threads) > 1)
        for thread in threads:
            announcer.tell(thread)
        return announcer.events

    def resolve(self, tx: Transaction, alerts: Sequence[Alert], now: float, note: str) -> None:
        """Resolve alerts without a report, even if they are flapping."""
        for alert in alerts:
            alert.settles_at = None
            state.close(alert, self._current.setup.config.alerts, now)
        tx.alerts.save(alerts)
        for event in self.tell(tx, {alert.thread for alert in alerts}, now):
            if event.is_resolution:
                tx.events.note(event.id, note)

    def send_unmuted(self, tx: Transaction, head: Event, now: float) -> None:
        """Send a thread's latest text to all from whom a mute has kept it, if it is firing."""
        members = tx.alerts.live_in(head.thread or 0)
        if not any(alert.is_open for alert in members):
            return
        event = replace(copy_of(head, tx.new_id(), now), update_kind=UpdateKind.UNMUTED, gather=0.0)
        Announcer(tx, self._router, RequestBudget(), now).publish(event)
        tx.events.note(event.id, "Its alert was still firing when a mute ended.")
        tx.alerts.save([replace(alert, told_at=now) for alert in members])


def stop_if_none_is_open(tx: Transaction, thread: int, why: StepState, now: float) -> None:
    """Stop a thread's escalation, without any message, unless one of its alerts is still open."""
    if not any(alert.is_open for alert in tx.alerts.live_in(thread)) and (
        head := tx.threads.head(thread)
    ):
        stop_steps(tx, head.id, list(tx.escalations.if_unread(head.id)), why, Reason.RESOLVED, now)


def _opening_together(tx: Transaction, event: Event, opened: Sequence[Alert]) -> list[list[Alert]]:
    """Keep apart those that are flapping, and those that different mutes cover."""
    mutes = tx.mutes.in_force(event.tenant, event.created_at) if len(opened) > 1 else []
    matcher = MuteMatcher(sorted(mutes, key=lambda mute: bool(mute.channels)), event)
    groups: dict[tuple[bool, int], list[Alert]] = {}
    for alert in opened:
        key = (alert.is_flapping, mute.id if (mute := matcher.by_pattern(alert.names)) else 0)
        if mute and key not in groups and len(groups) >= _MOST_GROUPS:
            key = (alert.is_flapping, _OTHER_MUTES)
        groups.setdefault(key, []).append(alert)
    return list(groups.values())
