"""An event's course: its own audience, that of every route it matches, and their escalations."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from daemon.catalog.event_text import template_variables
from daemon.catalog.formats import UserLocale
from daemon.catalog.templates import TemplateFailure
from daemon.catalog.types import NotificationType
from daemon.config.settings import RouteSettings, StepSettings
from daemon.loading import CurrentSetup
from daemon.model.errors import Invalid
from daemon.model.escalation import Step
from daemon.model.event import Event, type_matches
from daemon.model.recipient import Target
from daemon.store import Transaction


class RoutePlan(NamedTuple):
    targets: list[Target]
    steps: list[Step]


def match_routes(
    tx: Transaction, current: CurrentSetup, event: Event, *, for_real: bool
) -> RoutePlan:
    """Only `for_real` does the event count towards its routes' throttles."""
    setup = current.setup
    declared = setup.catalog.type_of(event)
    targets = _own_target(tx, current, event, declared)
    is_addressed = any(target.to is not None for target in targets)
    ladders: list[tuple[StepSettings, Sequence[Target]]] = []
    for index, route in enumerate(setup.config.routes):
        if route.tenant == event.tenant and mismatch(route, event) is None:
            if route.unaddressed and is_addressed:
                continue
            target = Target(f"routes[{index}]", route.to, route.channels)
            ladders += [(step, [target]) for step in route.escalate]
            targets.append(_throttled(tx, route, target, event, for_real))
    ladders += [(step, targets) for step in declared.definition.escalate] if declared else []
    return RoutePlan(targets, _steps(event, declared, targets, ladders) if ladders else [])


def _own_target(
    tx: Transaction, current: CurrentSetup, event: Event, declared: NotificationType | None
) -> list[Target]:
    to, channels = event.to, event.channels
    if declared:
        to = _declared_audience(tx, current, event, declared) if to is None else to
        channels = declared.definition.channels if channels is None else channels
    if to is None and channels is None:
        return []
    key = current.setup.config.keys.get(event.publisher)
    if key and key.channels is not None:
        channels = tuple(c for c in channels or key.channels if c in key.channels)
    return [Target("the event" if event.to or not declared else "its type", to, channels)]


def _throttled(
    tx: Transaction, route: RouteSettings, target: Target, event: Event, for_real: bool
) -> Target:
    if route.throttle is None:
        return target
    # Named by what it does, so that moving it within the file does not start its count afresh.
    identity = repr(
        (route.types, route.min_priority.value, route.to, route.channels, *route.throttle)
    )
    name, now = hashlib.sha256(identity.encode()).hexdigest()[:16], event.created_at
    count, ends_at = tx.route_rates.current(event.tenant, name, now) or (
        0,
        now + route.throttle.seconds,
    )
    if for_real:
        tx.route_rates.save(event.tenant, name, count + 1, ends_at)
    is_over = count >= route.throttle.messages
    return target._replace(storm=name, storm_ends_at=ends_at) if is_over else target


def _steps(
    event: Event,
    declared: NotificationType | None,
    own_course: Sequence[Target],
    ladders: list[tuple[StepSettings, Sequence[Target]]],
) -> list[Step]:
    """They count from when the event first leaves."""
    debounce = (declared.definition.debounce if declared else None) or 0.0
    start, storm = max(event.send_at or 0, event.created_at) + debounce, None
    if start == event.created_at and own_course and all(target.storm for target in own_course):
        start, storm = min((target.storm_ends_at, target.storm) for target in own_course)
    steps = []
    for number, (step, audience) in enumerate(sorted(ladders, key=lambda each: each[0].after), 1):
        own = Target(f"step {number}", step.to, step.channels, storm and f"{storm}.{number}")
        if step.to is None:
            targets = [own._replace(to=t.to, channels=own.channels or t.channels) for t in audience]
        else:
            targets = [own]
        steps.append(Step(event.id, number, start + step.after, targets, step.if_unread))
    return steps


def mismatch(route: RouteSettings, event: Event) -> str | None:
    """Why the route does not take the event, in words."""
    if not any(type_matches(pattern, event.type) for pattern in route.types):
        return f"it takes only the types {', '.join(route.types)}"
    if event.priority.is_below(route.min_priority):
        return f"it takes only priority {route.min_priority} and above"
    return None


def _declared_audience(
    tx: Transaction, current: CurrentSetup, event: Event, declared: NotificationType
) -> tuple[str, ...] | None:
    if declared.audience is None:
        return None
    user_locale = UserLocale(
        current.setup.config.server.language, current.setup.config.server.timezone
    )
    render_context = current.renderer.render_context(
        event, tx.render_data(event.tenant, [event]), user_locale
    )
    variables = template_variables(event, render_context)
    names = []
    for template in declared.audience:
        try:
            skeleton = template.skeleton(variables, user_locale)
        except TemplateFailure as failure:
            raise Invalid(f"the audience of {declared.name} fails: {failure}", "payload") from None
        # Split before filling, so that a value with a line break stays one name.
        names += [skeleton.fill(line).strip() for line in skeleton.text.splitlines()]
    return tuple(dict.fromkeys(filter(None, names)))
