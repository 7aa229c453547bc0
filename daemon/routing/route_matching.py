"""Works out an event's targets: its own audience, its routes', and their escalations."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

from daemon.catalog.event_text import template_variables
from daemon.catalog.formats import UserLocale
from daemon.catalog.templates import TemplateFailure
from daemon.catalog.types import NotificationType
from daemon.config.settings import RouteSettings, StepSettings
from daemon.loading import CurrentSetup, Setup
from daemon.model.bare_address import is_bare
from daemon.model.errors import Forbidden, Invalid
from daemon.model.escalation import Step
from daemon.model.event import Event
from daemon.model.recipient import Target
from daemon.model.withholding import without_content
from daemon.routing.route_actions import named_audience
from daemon.routing.route_conditions import route_name, verdicts
from daemon.routing.submission import MOST_NAMES
from daemon.store import Transaction

_FROM_THE_SENDER = {"payload", "actor", "subject"}


class RoutePlan(NamedTuple):
    targets: list[Target]
    steps: list[Step]
    own_audience: tuple[str, ...] | None
    """What the event or its type names."""


def match_routes(
    tx: Transaction, current: CurrentSetup, event: Event, *, for_real: bool
) -> RoutePlan:
    """Return the event's targets and steps. Only `for_real` does it count towards throttles.

    Raises `Invalid` or `Forbidden` for an audience that its type takes from the payload.
    """
    return match_with(tx, current.setup, event, own_target(tx, current, event), for_real=for_real)


def match_with(
    tx: Transaction, setup: Setup, event: Event, own: Target | None, *, for_real: bool
) -> RoutePlan:
    """Do as `match_routes` does, given the event's `own_target`."""
    declared = setup.catalog.type_of(event)
    targets, own_audience = ([own], own.to) if own else ([], None)
    escalations: list[tuple[StepSettings, Sequence[Target]]] = []
    for index, route, why_not in verdicts(setup.config.routes, event, own_audience):
        if route.sends and not why_not:
            target = Target(route_name(index), route.to, route.channels)
            escalations += [(step, [target]) for step in route.escalate]
            targets.append(_throttled(tx, route, target, event, for_real))
    escalations += [(step, targets) for step in declared.definition.escalate] if declared else []
    steps = _steps(event, declared, targets, escalations) if escalations else []
    return RoutePlan(targets, steps, own_audience)


def repeat_interval(setup: Setup, event: Event) -> float:
    """Return the shortest `repeat` of the event's type and routes."""
    declared = setup.catalog.type_of(event)
    found = verdicts(setup.config.routes, event, named_audience(setup, event))
    intervals = [route.repeat for _, route, why_not in found if not why_not]
    intervals += [declared.definition.repeat] if declared else []
    return min(filter(None, intervals), default=math.inf)


def route_identity(route: RouteSettings) -> str:
    """Return a name for what a route does, which stays the same when it moves within the file."""
    takes = (route.types, route.min_priority.value, *["unaddressed"] * route.unaddressed)
    conditions = route.content_conditions.items()
    identity = (*takes, *conditions, route.to, route.channels, *(route.throttle or ()))
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def own_target(tx: Transaction, current: CurrentSetup, event: Event) -> Target | None:
    """Return the audience and channels that the event or its type names."""
    to, channels, declared = event.to, event.channels, current.setup.catalog.type_of(event)
    if declared:
        to = _declared_audience(tx, current, event, declared) if to is None else to
        channels = declared.definition.channels if channels is None else channels
    if to is None and channels is None:
        return None
    # A forgotten `to` must not send somebody's secret to the operator's list.
    if event.sensitive and to is None and event.channels is None:
        cause = "goes to a channel's own addresses only if the event names that channel"
        raise Invalid(f"is required: {event.type} is sensitive, and {cause}", "to")
    target = Target("the event" if event.to or not declared else "its type", to, channels)
    key = current.setup.config.keys.get(event.publisher)
    if key is None or key.channels is None:
        return target
    allowed = tuple(channel for channel in channels or key.channels if channel in key.channels)
    return target._replace(channels=allowed, channels_implied=not channels)


def _throttled(
    tx: Transaction, route: RouteSettings, target: Target, event: Event, for_real: bool
) -> Target:
    if route.throttle is None:
        return target
    name, now = route_identity(route), event.created_at
    period = tx.route_rates.current(event.tenant, name, now)
    count, ends_at = period or (0, now + route.throttle.seconds)
    if for_real:
        tx.route_rates.save(event.tenant, name, count + 1, ends_at)
    is_over = count >= route.throttle.messages
    return target._replace(storm=name, storm_ends_at=ends_at) if is_over else target


def _steps(
    event: Event,
    declared: NotificationType | None,
    first_targets: Sequence[Target],
    escalations: list[tuple[StepSettings, Sequence[Target]]],
) -> list[Step]:
    """Return the numbered steps, timed from when the event first leaves."""
    debounce = (declared.definition.debounce if declared else None) or 0.0
    start, storm = event.due_at + debounce, None
    if (
        start == event.created_at
        and first_targets
        and all(target.storm for target in first_targets)
    ):
        start, storm = min((target.storm_ends_at, target.storm) for target in first_targets)
    steps = []
    for number, (step, audience) in enumerate(
        sorted(escalations, key=lambda each: each[0].after), 1
    ):
        own = Target(f"step {number}", step.to, step.channels, storm and f"{storm}.{number}")
        targets = [_same_people(own, t) for t in audience] if step.to is None else [own]
        steps.append(Step(event.id, number, start + step.after, targets, step.if_unread))
    return steps


def _same_people(step: Target, first: Target) -> Target:
    """Return the target of a step that names nobody: an earlier target's people."""
    if step.channels:
        return step._replace(to=first.to)
    return step._replace(
        to=first.to, channels=first.channels, channels_implied=first.channels_implied
    )


def _declared_audience(
    tx: Transaction, current: CurrentSetup, event: Event, declared: NotificationType
) -> tuple[str, ...] | None:
    """Render a type's `to`. An entry that reads the sender's data is bound by its key's `to`."""
    if declared.audience is None:
        return None
    config = current.setup.config
    locale = UserLocale(config.server.language, config.server.timezone)
    context = current.renderer.render_context(event, tx.render_data(event.tenant, [event]), locale)
    variables, key = template_variables(event, context), config.keys.get(event.publisher)
    names: list[str] = []
    for template in declared.audience:
        try:
            skeleton = template.skeleton(variables, locale)
        except TemplateFailure as failure:
            cause = without_content(str(failure), event)
            raise Invalid(f"the audience of {declared.name} fails: {cause}", "payload") from None
        # Split before filling, so that a value with a line break stays one name.
        given = [skeleton.fill(line).strip() for line in skeleton.text.splitlines()]
        if any(map(is_bare, given)):
            raise Invalid(f"gives {declared.name} a name with a control character", "payload")
        is_beyond = key and key.to is not None and set(filter(None, given)).difference(key.to)
        if key and is_beyond and any(path[0] in _FROM_THE_SENDER for path in template.paths()):
            raise Forbidden(f"this key may send only to {', '.join(key.to or ())}", "payload")
        names += given
        if len(names) > MOST_NAMES:
            raise Invalid(
                f"gives {declared.name} more than {MOST_NAMES:,} names in `to`", "payload"
            )
    return tuple(dict.fromkeys(filter(None, names)))
