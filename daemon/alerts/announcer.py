"""Turns the news of alerts into events: one for all that are told together."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from daemon.alerts import wording
from daemon.model.alert import Alert, AlertBatch, News
from daemon.model.delivery import Reason
from daemon.model.event import AlertInfo, AlertStatus, Event, Priority, UpdateKind
from daemon.queue import lifecycle
from daemon.routing.router import RequestBudget, Router
from daemon.routing.updates import copy_of, head_of
from daemon.store import Transaction

THREADS_A_STEP = 15
"""Those beyond are left to the worker."""
_ALERTS_A_STEP = 1000
_WITHDRAWN_AT_ONCE = 500
_KINDS = {
    News.RAISED: UpdateKind.RAISED,
    News.REPEATED: UpdateKind.REPEATED,
    News.CHANGED: UpdateKind.CHANGED,
    News.RESOLVED: UpdateKind.CHANGED,
}
"""The first news that any alert of a thread has decides what those still firing get."""


class Announcer:
    """Makes the events of one request, or of one step of the worker."""

    def __init__(
        self,
        tx: Transaction,
        router: Router,
        budget: RequestBudget,
        now: float,
        given: Event | None = None,
        batch: AlertBatch | None = None,
        *,
        together: bool = False,
    ) -> None:
        self.events: list[Event] = []
        self._tx = tx
        self._router = router
        self._budget = budget
        self._now = now
        self._given = given
        self._batch = batch or AlertBatch(())
        self._gather = given.gather if given else 0.0 if together else None

    def open(self, alerts: Sequence[Alert]) -> None:
        assert self._given
        status = AlertStatus.FLAPPING if alerts[0].is_flapping else AlertStatus.FIRING
        event = self._event_for(self._given, alerts, status)
        if thread := self._take_back_resolutions(alerts):
            event = replace(event, thread=thread, update_kind=UpdateKind.RAISED)
        else:
            event = replace(event, thread=event.id, send_at=self._given.send_at)
        for alert in alerts:
            alert.thread = event.thread or event.id
        self._tx.alerts.save(alerts)
        self.publish(event)

    def tell(self, thread: int) -> None:
        """Publish a thread's news, unless enough has been done: then the worker will."""
        if self._budget.alerts >= _ALERTS_A_STEP:
            return
        tx = self._tx
        members, head = tx.alerts.live_in(thread), head_of(tx, thread)
        self._budget.alerts += len(members)
        if head is None:
            # It was erased with the only person who had it.
            tx.alerts.delete(alert.id for alert in members)
            return
        # Whoever has acknowledged it while it flapped need not be woken for it again.
        settled = News.CHANGED if head.acknowledged_at else News.REPEATED
        news = {settled if alert.news is News.SETTLED else alert.news for alert in members}
        resolved = [alert for alert in members if alert.news is News.RESOLVED]
        firing = [alert for alert in members if alert.news is not News.RESOLVED]
        if resolved:
            kind = UpdateKind.PARTLY_RESOLVED if firing else UpdateKind.RESOLVED
            event = self._event_for(head, resolved, AlertStatus.RESOLVED)
            self.publish(replace(event, thread=thread, update_kind=kind))
        if firing and (kinds := [_KINDS[each] for each in _KINDS if each in news]):
            is_flapping = all(alert.is_flapping for alert in firing)
            status = AlertStatus.FLAPPING if is_flapping else AlertStatus.FIRING
            # What is told again goes to whom the sender now names.
            is_told_again = kinds[0] is not UpdateKind.CHANGED
            is_named = is_told_again and any(report.is_firing for report in self._batch.reports)
            event = self._event_for((is_named and self._given) or head, firing, status)
            self.publish(replace(event, thread=thread, update_kind=kinds[0]))
        for alert in members:
            if news & {News.RAISED, News.REPEATED}:
                alert.told_at = self._now
            alert.news = None
            alert.body = alert.body if alert.is_live else ""
        tx.alerts.save(members)

    def publish(self, event: Event) -> None:
        if event.is_routed:
            checked = self._router.check(self._tx, event, None)
        else:
            checked = self._router.check_update(event)
        self.events.append(self._router.accept(self._tx, checked, self._budget))

    def _event_for(self, before: Event, alerts: Sequence[Alert], status: AlertStatus) -> Event:
        """Return an event about these alerts, in the sender's words if those are of just them."""
        given, batch = self._given, self._batch
        event_id = given.id if given and not self.events else self._tx.new_id()
        keys, is_resolved = {alert.key for alert in alerts}, status is AlertStatus.RESOLVED
        reported = {r.key for r in batch.reports if r.is_firing != is_resolved}
        is_worded = batch.is_worded and keys == reported and len(keys) == len(batch.reports)
        event, is_marked = copy_of(before, event_id, self._now), status is not AlertStatus.FIRING
        if is_resolved:
            event.attachments = ()  # Those of its firing have been sent.
        if given and is_worded and (given.title or given.body or given.payload):
            event = _with_text_of(event, given)
            is_marked &= not (is_resolved and given.title not in ("", before.title))
        elif alerts[0].title:
            title, body, url = wording.listing(
                alerts, status, batch.footer if before is given else ""
            )
            event = replace(event, title=title, body=body, url=url or None, tags=(str(status),))
            event.format, is_marked = "text", False
        if given and is_worded and given.attachments:
            event.attachments = given.attachments
        lasted = max(a.seen_at - a.opened_at for a in alerts) if is_resolved else None
        info = AlertInfo(status, tuple(alert.names for alert in alerts), lasted, is_marked)
        event = replace(event, priority=_priority(alerts, status), sent_priority=None)
        return replace(event, alert=info, gather=self._gather)

    def _take_back_resolutions(self, alerts: Sequence[Alert]) -> int | None:
        """Keep the news that these alerts had resolved from arriving after their new firing.

        Returns a thread to go on with, since some of its people still take it to be firing.
        """
        tx, keys, resumed = self._tx, {alert.key for alert in alerts}, None
        threads = [*dict.fromkeys(alert.thread for alert in alerts if alert.thread)]
        for thread in threads[:THREADS_A_STEP]:
            for number in tx.threads.latest_resolutions(thread):
                if not (unsent := tx.deliveries.unsent_of_event(number, limit=_WITHDRAWN_AT_ONCE)):
                    continue
                notice = tx.events.get_many([number])[number]
                named = {key for key, _ in notice.alert.alerts} if notice.alert else set()
                if named.isdisjoint(keys):
                    continue
                lifecycle.withdraw(tx, unsent, Reason.REPLACED, self._now, "it has fired again")
                if resumed is None and (head := tx.threads.head(thread)) and head.id == number:
                    resumed = thread
                self._tell_the_rest(notice, named - keys, is_resumed=resumed == thread)
        return resumed

    def _tell_the_rest(self, notice: Event, keys: Collection[str], *, is_resumed: bool) -> None:
        """Say again that a withdrawn notice's other alerts have resolved."""
        found = self._tx.alerts.with_keys(notice.tenant, keys)
        if rest := [a for a in found if a.thread == notice.thread and not a.is_live]:
            announcer = Announcer(self._tx, self._router, self._budget, self._now)
            event = announcer._event_for(notice, rest, AlertStatus.RESOLVED)
            kind = UpdateKind.PARTLY_RESOLVED if is_resumed else notice.update_kind
            announcer.publish(replace(event, update_kind=kind))


def _with_text_of(event: Event, given: Event) -> Event:
    """Return the event with another's words. Its audience stays, and so does its type."""
    names = ["title", "body", "format", "url", "tags", "publisher"]
    names += ["actions", "has_type_actions", "answer_within"]
    if given.type == event.type:
        names += ["payload", "payload_version", "declared", "actor"]
    return replace(event, **{name: getattr(given, name) for name in names})


def _priority(alerts: Iterable[Alert], status: AlertStatus) -> Priority:
    worst = max((alert.priority for alert in alerts), key=lambda priority: priority.rank)
    # Good news must not break through quiet hours.
    is_capped = status is AlertStatus.RESOLVED and Priority.NORMAL.is_below(worst)
    return Priority.NORMAL if is_capped else worst
