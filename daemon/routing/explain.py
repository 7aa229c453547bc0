"""Where an event would go and why. It reads, and so cannot send."""

from typing import NamedTuple

from daemon.loading import Live
from daemon.model.delivery import Delivery
from daemon.model.event import Event
from daemon.model.recipient import GROUP_PREFIX
from daemon.routing.audience import audience_page
from daemon.routing.holding import hold_back
from daemon.routing.planning import Planner
from daemon.routing.router import REACHED_NOBODY, SILENT
from daemon.routing.targets import mismatch, targets_of
from daemon.store import Transaction

PEOPLE_SHOWN = 1000


class Forecast(NamedTuple):
    delivery: Delivery
    because: list[str]
    release_at: float | None


class Explanation(NamedTuple):
    routes: dict[str, str | None]
    """Each route of the tenant, and why it does not match; `None` if it does."""
    forecasts: list[Forecast]
    notes: list[str]


def explain(tx: Transaction, live: Live, event: Event) -> Explanation:
    setup, now = live.setup, event.created_at
    routes = {
        f"routes[{index}]": mismatch(route, event)
        for index, route in enumerate(setup.config.routes)
        if route.tenant == event.tenant
    }
    declared = setup.catalog.type_of(event)
    if declared and not declared.lets_through(event.payload):
        return Explanation(routes, [], [SILENT])
    targets = targets_of(tx, live, event)
    page = audience_page(tx, event.tenant, targets, "", PEOPLE_SHOWN)
    drafts = Planner(tx, setup, event, now).draft(targets, page.people)
    holds = {id(draft): hold.release_at for draft, hold in hold_back(event, declared, drafts, now)}

    def because(draft: Delivery) -> list[str]:
        own = [(target, None) for target in targets if target.to is None]
        return list(
            dict.fromkeys(
                f"{target.origin} via {GROUP_PREFIX}{group}" if group else target.origin
                for target, group in page.people.get(draft.recipient) or own
                if target.channels is None or draft.channel in target.channels
            )
        )

    notes = [] if drafts else [REACHED_NOBODY]
    if not page.is_last:
        notes.append(f"Only the first {PEOPLE_SHOWN} people are shown.")
    if declared and declared.definition.cancels:
        notes.append(f"It would withdraw pending {', '.join(declared.definition.cancels)}.")
    return Explanation(routes, [Forecast(d, because(d), holds.get(id(d))) for d in drafts], notes)
