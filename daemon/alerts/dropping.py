"""Takes the alerts that a route drops out of a request, which may report others beside them."""

from dataclasses import replace
from functools import cache

from daemon.alerts.wording import listing
from daemon.loading import Setup
from daemon.model.alert import AlertBatch, AlertReport
from daemon.model.event import AlertStatus, Event, Priority
from daemon.routing.route_actions import apply_routes


def without_dropped(setup: Setup, event: Event, batch: AlertBatch) -> tuple[AlertBatch, str | None]:
    """Return the reports that are left, and why the first of the others was dropped.

    Each firing alert is judged by the title that it would have alone. A resolution always counts.
    """
    if not setup.config.has_route_actions:
        return batch, None

    @cache
    def judge(title: str, priority: Priority) -> str | None:
        return apply_routes(
            setup, replace(event, title=title, priority=priority, alert=None)
        ).dropped

    def why_dropped(report: AlertReport) -> str | None:
        is_listed = report.title and len(batch.reports) > 1
        title = listing([report], AlertStatus.FIRING)[0] if is_listed else event.title
        return judge(title, report.priority or event.priority) if report.is_firing else None

    reasons = list(map(why_dropped, batch.reports))
    if not any(reasons):
        return batch, None
    kept = [report for report, reason in zip(batch.reports, reasons, strict=True) if not reason]
    return batch._replace(reports=kept, is_worded=False), next(filter(None, reasons))
