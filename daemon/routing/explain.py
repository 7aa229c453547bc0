"""Where an event would go and why. It reads, and so cannot send."""

from functools import partial
from typing import NamedTuple

from daemon.config.values import format_duration
from daemon.loading import CurrentSetup
from daemon.model.delivery import INBOX, Delivery, Reason
from daemon.model.escalation import Step
from daemon.model.event import Event
from daemon.model.quiet_hours import quiet_hold
from daemon.model.recipient import GROUP_PREFIX
from daemon.routing.audience import audience_page, matches_for
from daemon.routing.planning import Planner
from daemon.routing.route_matching import match_routes, mismatch
from daemon.routing.router import REACHED_NOBODY, SILENT
from daemon.routing.scheduling import hold_back
from daemon.store import Transaction

PEOPLE_SHOWN = 1000


class Forecast(NamedTuple):
    delivery: Delivery
    because: list[str]


class Explanation(NamedTuple):
    routes: dict[str, str | None]
    """Each route of the tenant, and why it does not match; `None` if it does."""
    forecasts: list[Forecast]
    steps: list[Step]
    notes: list[str]


def explain(tx: Transaction, current: CurrentSetup, event: Event) -> Explanation:
    setup, now = current.setup, event.created_at
    routes = {
        f"routes[{index}]": mismatch(route, event)
        for index, route in enumerate(setup.config.routes)
        if route.tenant == event.tenant
    }
    declared = setup.catalog.type_of(event)
    if declared and not declared.lets_through(event.payload):
        return Explanation(routes, [], [], [SILENT])
    targets, steps = match_routes(tx, current, event, for_real=False)
    page = audience_page(tx, event.tenant, targets, "", PEOPLE_SHOWN)
    planner = Planner(tx, setup, event, now)
    drafts = planner.draft(targets, page.people)
    matches = partial(matches_for, targets=targets, people=page.people)
    for draft, hold in hold_back(setup, event, drafts, planner.people, matches, now):
        # As the releaser would, when this hold ends in the night.
        person, zone = planner.people.get(draft.recipient), setup.config.server.timezone
        night = quiet_hold(person, event.priority, zone, hold.release_at)
        if night and draft.channel != INBOX:
            draft.hold(Reason.QUIET_HOURS, night)

    def because(draft: Delivery) -> list[str]:
        named = (
            f"{t.origin} via {GROUP_PREFIX}{group}" if group else t.origin
            for t, group in matches(draft)
        )
        return list(dict.fromkeys(named))

    notes = [] if drafts else [REACHED_NOBODY]
    if not page.is_last:
        notes.append(f"Only the first {PEOPLE_SHOWN} people are shown.")
    if declared and declared.definition.cancels:
        notes.append(f"It would withdraw pending {', '.join(declared.definition.cancels)}.")
    for channel in dict.fromkeys(draft.channel for draft in drafts if draft.status.is_pending):
        settings = setup.channels[channel].settings if channel in setup.channels else None
        if settings and settings.fallback:
            notes.append(
                f"What dies on {channel}, or waits {format_duration(settings.fallback_after)} "
                f"behind its open breaker, goes over {settings.fallback}."
            )
    forecasts = [Forecast(draft, because(draft)) for draft in drafts]
    return Explanation(routes, forecasts, steps, notes)
