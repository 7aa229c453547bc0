"""Applies what routes do to an event itself, before it has an audience: `priority` and `drop`."""

from dataclasses import replace

from daemon.loading import Setup
from daemon.model.event import Event
from daemon.routing.route_conditions import route_name, verdicts

_ONLY_IF = "It is silent: its payload does not pass its type's only_if."


def apply_routes(setup: Setup, event: Event) -> Event:
    """Return the event as its routes leave it. Doing so twice changes nothing more."""
    if not setup.config.has_route_actions:
        return event
    event = replace(with_routes_priority(setup, event), dropped=None)
    for index, route, why_not in verdicts(setup.config.routes, event, named_audience(setup, event)):
        if route.drop and not why_not:
            return replace(event, dropped=f"{route_name(index)} has dropped it: {route.drop}")
    return event


def with_routes_priority(setup: Setup, event: Event) -> Event:
    """Return the event with the priority of the first route that takes it and sets one."""
    event = as_sent(event)
    if not setup.config.has_route_actions:
        return event
    for _, route, why_not in verdicts(setup.config.routes, event, named_audience(setup, event)):
        if route.priority and not why_not:
            is_group = event.alert and len(event.alert.alerts) > 1
            if is_group and route.title and route.priority.is_below(event.priority):
                continue  # Its title may have matched for only one of the alerts.
            return replace(event, priority=route.priority, sent_priority=event.priority)
    return event


def as_sent(event: Event) -> Event:
    """Return the event with its sender's priority."""
    sent = event.sent_priority
    return replace(event, priority=sent, sent_priority=None) if sent else event


def priority_note(event: Event) -> str | None:
    if event.sent_priority in (None, event.priority):
        return None
    return f"A route has changed its priority from {event.sent_priority} to {event.priority}."


def why_silent(setup: Setup, event: Event) -> str | None:
    """Return why the event goes to nobody at all, as a sentence for history."""
    if event.dropped:
        return event.dropped.removesuffix(".") + "."
    declared = None if event.is_withheld else setup.catalog.type_of(event)
    return _ONLY_IF if declared and not declared.lets_through(event.payload) else None


def named_audience(setup: Setup, event: Event) -> tuple[str, ...] | None:
    """Return the `to` of the event or its type, without filling in templates."""
    declared = setup.catalog.type_of(event)
    return event.to if event.to is not None or not declared else declared.definition.to
