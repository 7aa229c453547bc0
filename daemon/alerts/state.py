"""Applies senders' reports, and the passing of time, to the state of alerts. It sends nothing."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache

from daemon.config.channel import DEFAULT_LIFETIME
from daemon.config.settings import AlertSettings
from daemon.loading import Setup
from daemon.model.alert import Alert, AlertBatch, AlertReport, News
from daemon.model.event import Event
from daemon.routing.route_matching import repeat_interval
from daemon.routing.updates import only_own
from daemon.store import Transaction
from daemon.store.hashing import hashed_key

# For as long as the notice of its end may still be waiting.
_REMEMBERED_SECONDS = DEFAULT_LIFETIME
# So that an alert that no route wants does not fill history.
_SECONDS_BETWEEN_TRIES = 600.0
_STILL_OPEN = "Its alert is open already, so nobody is told again."
_NOT_OPEN = "Its alert is not open, or is another key's, so nobody is told."
_FLAPPING = "Its alert is flapping, so nobody is told until that has stopped."


@dataclass
class Changes:
    """The alerts that some reports have touched."""

    opened: list[Alert] = field(default_factory=list)
    """They have yet to be given a thread."""
    others: list[Alert] = field(default_factory=list)
    why_no_news: str = _NOT_OPEN


def apply_reports(tx: Transaction, setup: Setup, event: Event, batch: AlertBatch) -> Changes:
    """Return the alerts as they now are. The caller saves them."""
    latest = {report.key: report for report in batch.reports}
    stored: defaultdict[str, list[Alert]] = defaultdict(list)
    for alert in tx.alerts.with_keys(event.tenant, latest):
        stored[alert.key].append(alert)
    reporter = _Reporter(tx, setup, event, batch)
    for key, report in latest.items():
        (reporter.fire if report.is_firing else reporter.resolve)(report, stored[key])
    return reporter.changes


def close(alert: Alert, settings: AlertSettings, now: float) -> None:
    """Resolve an open alert. If it is flapping, that is not told until it has settled."""
    alert.is_open, alert.seen_at, alert.expires_at = False, now, now + _REMEMBERED_SECONDS
    if alert.is_flapping:
        alert.settles_at = now + settings.flap_settle
    else:
        alert.news = News.RESOLVED


def settle(alert: Alert) -> None:
    """End an alert's flapping, and have the state that it has come to rest in told."""
    alert.settles_at, alert.openings = None, []
    alert.news = News.SETTLED if alert.is_open else News.RESOLVED


class _Reporter:
    """Applies the reports that came with one event."""

    def __init__(self, tx: Transaction, setup: Setup, event: Event, batch: AlertBatch) -> None:
        self.changes = Changes()
        self._tx = tx
        self._event = event
        self._settings = setup.config.alerts
        self._now = event.created_at
        self._only_own = only_own(setup, event.publisher)
        self._repeat = repeat_interval(setup, event)
        self._untold_interval = 0.0 if batch.is_stored_anyway else _SECONDS_BETWEEN_TRIES
        self._has_reached_nobody = cache(tx.threads.has_reached_nobody)
        self._audience = hashed_key(repr((event.type, event.to, event.channels)))
        self._own_hash = hashed_key(repr((event.title, event.body, event.url, event.payload)))

    def resolve(self, report: AlertReport, stored: Collection[Alert]) -> None:
        for alert in stored:
            if alert.is_open and self._only_own in (None, alert.publisher):
                close(alert, self._settings, self._now)
                self._describe(alert, report)
                self._touched(alert)

    def fire(self, report: AlertReport, stored: Collection[Alert]) -> None:
        priority = report.priority or self._event.priority
        alert = next((each for each in stored if each.publisher == self._event.publisher), None)
        if not (alert and alert.is_open):
            # Another sender's alert stands for this one only if the same people have been told.
            alike = (a for a in stored if a.is_open and a.audience == self._audience)
            twin = next((a for a in alike if not a.priority.is_below(priority)), None)
            if twin:
                self._keep_open(twin, report)
                self._touched(twin)
                return
        if alert and alert.is_live:
            self._fire_again(alert, report)
        else:
            self._open(alert, report)

    def _open(self, alert: Alert | None, report: AlertReport) -> None:
        event, settings = self._event, self._settings
        alert = alert or Alert(
            id=self._tx.new_id(), tenant=event.tenant, key=report.key, publisher=event.publisher
        )
        recent = [time for time in alert.openings if time > self._now - settings.flap_window]
        alert.openings = [*recent, self._now][-settings.flap_count :]
        if len(alert.openings) == settings.flap_count:
            alert.settles_at = self._now + settings.flap_settle
        alert.priority, alert.audience = report.priority or event.priority, self._audience
        alert.opened_at = alert.told_at = self._now
        self._keep_open(alert, report)
        self._describe(alert, report)
        self.changes.opened.append(alert)

    def _fire_again(self, alert: Alert, report: AlertReport) -> None:
        priority, text_before = report.priority or self._event.priority, alert.text_hash
        if alert.is_flapping and not alert.is_open:
            alert.settles_at = self._now + self._settings.flap_settle
        if alert.news is News.RESOLVED:
            alert.news = None
        self._keep_open(alert, report)
        self._describe(alert, report)
        if alert.priority.is_below(priority):
            alert.priority, alert.news = priority, News.RAISED
        elif alert.news is not News.RAISED and not alert.is_flapping:
            if self._now - alert.told_at >= self._repeat or self._is_untold(alert):
                alert.news = News.REPEATED
            elif alert.text_hash != text_before:
                alert.news = alert.news or News.CHANGED
        self._touched(alert)

    def _is_untold(self, alert: Alert) -> bool:
        """Return whether to try again with one that reached nobody, as a route may be mended."""
        is_time = self._now - alert.told_at >= self._untold_interval
        return is_time and self._has_reached_nobody(alert.thread)

    def _keep_open(self, alert: Alert, report: AlertReport) -> None:
        alert.is_open, alert.seen_at = True, self._now
        alert.resolves_on_expiry = report.ends_at is not None
        expires_at = report.ends_at or self._now + self._settings.stale_after
        alert.expires_at = expires_at if expires_at < math.inf else None
        is_timed = alert.expires_at is None and self._repeat < math.inf
        alert.repeats_after = self._repeat if is_timed else None

    def _describe(self, alert: Alert, report: AlertReport) -> None:
        alert.name = report.name or alert.name
        if report.title:
            alert.title, alert.body, alert.url = report.title, report.body, report.url
        text = f"{report.title}\n{report.url}\n{report.body}"
        alert.text_hash = hashed_key(text) if report.title else self._own_hash

    def _touched(self, alert: Alert) -> None:
        self.changes.others.append(alert)
        self.changes.why_no_news = _FLAPPING if alert.is_flapping else _STILL_OPEN
