"""Where an event would go and why. It runs the router's stages that write nothing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from daemon.config.values import format_duration
from daemon.loading import CurrentSetup, Setup
from daemon.model.delivery import Delivery
from daemon.model.escalation import Step
from daemon.model.event import Event, Priority
from daemon.model.recipient import GROUP_PREFIX
from daemon.queue import eligibility, lifecycle
from daemon.queue.admission import hold_or_end
from daemon.queue.decisions import Decision, Send, Wait
from daemon.queue.transitions import Cause, Change
from daemon.routing.audience import Audience, audience_page, unknown_names
from daemon.routing.fan_out import FanOut
from daemon.routing.left_out import channels_left_out, note_left_out
from daemon.routing.route_actions import (
    apply_routes,
    named_audience,
    priority_note,
    why_silent,
)
from daemon.routing.route_conditions import route_name, verdicts
from daemon.routing.route_matching import match_routes
from daemon.routing.router import decide
from daemon.routing.unreached import REACHED_NOBODY
from daemon.store import Transaction

PEOPLE_SHOWN = 1000


class PlannedDelivery(NamedTuple):
    delivery: Delivery
    because: list[str]


class Explanation(NamedTuple):
    routes: dict[str, str | None]
    """Each route of the tenant, and why it does not match; `None` if it does."""
    planned: list[PlannedDelivery]
    steps: list[Step]
    notes: list[str]
    priority: Priority


def explain(tx: Transaction, current: CurrentSetup, event: Event) -> Explanation:
    setup, config = current.setup, current.setup.config
    if silence := why_silent(setup, event := apply_routes(setup, event)):
        routes = _routes(setup, event, named_audience(setup, event))
        return Explanation(routes, [], [], [silence], event.priority)
    targets, steps, own = match_routes(tx, current, event, for_real=False)
    FanOut(setup).add(tx, event, [*targets, *(each for step in steps for each in step.targets)])
    audience = audience_page(tx, setup, event.tenant, targets, "", PEOPLE_SHOWN)
    decisions = decide(tx, setup, event, audience, event.created_at)
    note_left_out(decisions, channels_left_out(setup, audience, decisions))
    planned = [
        PlannedDelivery(_as_stored(tx, setup, decision), _origins(audience, decision))
        for decision in decisions
    ]
    notes = list(_notes(setup, event, audience, [each.delivery for each in planned]))
    if unknown := unknown_names(tx, config, event.tenant, targets, audience):
        notes.append(f"There is no such person or group: {', '.join(unknown)}.")
    return Explanation(_routes(setup, event, own), planned, steps, notes, event.priority)


def _routes(setup: Setup, event: Event, own: tuple[str, ...] | None) -> dict[str, str | None]:
    found = verdicts(setup.config.routes, event, own)
    return {route_name(index): why_not for index, _, why_not in found}


def _as_stored(tx: Transaction, setup: Setup, decision: Decision) -> Delivery:
    """Return the delivery as history would show it, with the quiet hours that a hold ends in."""
    if isinstance(decision, Wait):
        release_at = decision.hold.release_at
        [then] = eligibility.check(tx, setup, [decision.candidate], release_at, is_first=True)
        decision = then if isinstance(then, Wait) else decision
    if isinstance(decision, Send):
        draft = decision.candidate.delivery
        return lifecycle.preview(Change(draft, Cause.QUEUE, address=decision.address))
    return lifecycle.preview(hold_or_end(decision))


def _origins(audience: Audience, decision: Decision) -> list[str]:
    named = (
        f"{target.origin} via {GROUP_PREFIX}{group}" if group else target.origin
        for target, group in audience.matches_of(decision.candidate.delivery)
    )
    return list(dict.fromkeys(named))


def _notes(
    setup: Setup, event: Event, audience: Audience, deliveries: Sequence[Delivery]
) -> Iterator[str]:
    if changed := priority_note(event):
        yield changed
    if not deliveries:
        yield REACHED_NOBODY
    if not audience.is_last:
        yield f"Only the first {len(audience.matches)} people are shown."
    if (declared := setup.catalog.type_of(event)) and declared.definition.cancels:
        yield f"It would withdraw pending {', '.join(declared.definition.cancels)}."
    for channel in dict.fromkeys(d.channel for d in deliveries if d.status.is_pending):
        settings = setup.channels[channel].settings if channel in setup.channels else None
        if settings and settings.fallback:
            yield (
                f"What dies on {channel}, or waits {format_duration(settings.fallback_after)} "
                f"behind its open breaker, goes over {settings.fallback}."
            )
