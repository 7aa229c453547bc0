"""Says why an event has no delivery at all for a person, going by today's routes and groups."""

from collections.abc import Iterator

from daemon.loading import Setup
from daemon.model.bare_address import name_in_words
from daemon.model.escalation import StepState
from daemon.model.event import Event
from daemon.model.recipient import GROUP_PREFIX, Recipient
from daemon.routing.route_actions import named_audience, why_silent
from daemon.routing.route_conditions import route_name, verdicts
from daemon.store import Transaction

_NAMES_SHOWN = 10


def why_not_for(tx: Transaction, setup: Setup, event: Event, person: Recipient) -> list[str]:
    if silence := why_silent(setup, event):
        return [silence]
    if not event.is_routed:
        return ["It only updates an earlier event, for those who had that and need to hear of it."]
    if tx.expansions.is_running(event.id):
        return ["Its audience is still being worked through."]
    if tx.expansions.has_second_pass(event.id):
        return ["It is scheduled, and its audience is worked out when it is due."]
    names = {person.id, *(GROUP_PREFIX + g for g in tx.groups.containing(event.tenant, person.id))}
    reasons = [*_by_audience(setup, event, person, names), *_by_steps(tx, event, names)]
    if event.is_cancelled:
        reasons.append("It was cancelled.")
    return reasons or ["It has no audience of its own, and no route sends it to people."]


def _by_audience(setup: Setup, event: Event, person: Recipient, names: set[str]) -> Iterator[str]:
    own = named_audience(setup, event)
    audiences = {"Its own audience" if event.to is not None else "Its type": own}
    for index, route, mismatch in verdicts(setup.config.routes, event, own):
        if not mismatch:
            audiences[route_name(index)] = route.to
        elif names.intersection(route.to or ()):
            yield f"{route_name(index)} would send it to them, but {mismatch}."
    for source, to in audiences.items():
        if to and names.isdisjoint(to):
            shown = ", ".join(map(name_in_words, to[:_NAMES_SHOWN])) + (
                " and more" if to[_NAMES_SHOWN:] else ""
            )
            yield f"{source} names {shown}, which does not include {person.id}."
        elif to and not person.active:
            yield f"{source} includes them, but they are not active."
        elif to and not event.is_cancelled:
            yield f"{source} includes them now, but did not when the event was accepted."


def _by_steps(tx: Transaction, event: Event, names: set[str]) -> Iterator[str]:
    for step in tx.escalations.of_event(event.id):
        is_theirs = any(names.intersection(target.to or ()) for target in step.targets)
        if is_theirs and step.state is not StepState.TAKEN:
            yield f"Step {step.number} of its escalation is for them; its state is {step.state}."
