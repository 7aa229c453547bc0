"""From an event to its targets: its own audience, and that of every route it matches."""

from daemon.catalog.formats import Reader
from daemon.catalog.templates import TemplateFailure
from daemon.catalog.types import NotificationType
from daemon.catalog.wording import template_variables
from daemon.config.settings import RouteSettings
from daemon.loading import Live
from daemon.model.errors import Invalid
from daemon.model.event import Event, type_matches
from daemon.model.recipient import Target
from daemon.store import Transaction


def targets_of(tx: Transaction, live: Live, event: Event) -> list[Target]:
    setup = live.setup
    declared = setup.catalog.type_of(event)
    to, channels = event.to, event.channels
    if declared:
        to = _declared_audience(tx, live, event, declared) if to is None else to
        channels = declared.definition.channels if channels is None else channels
    targets = []
    if to is not None or channels is not None:
        key = setup.config.keys.get(event.publisher)
        if key and key.channels is not None:
            channels = tuple(c for c in channels or key.channels if c in key.channels)
        targets.append(
            Target("the event" if event.to or not declared else "its type", to, channels)
        )
    for index, route in enumerate(setup.config.routes):
        if route.tenant == event.tenant and mismatch(route, event) is None:
            targets.append(Target(f"routes[{index}]", route.to, route.channels))
    return targets


def mismatch(route: RouteSettings, event: Event) -> str | None:
    """Why the route does not take the event, in words."""
    if not any(type_matches(pattern, event.type) for pattern in route.types):
        return f"it takes only the types {', '.join(route.types)}"
    if event.priority.is_below(route.min_priority):
        return f"it takes only priority {route.min_priority} and above"
    return None


def _declared_audience(
    tx: Transaction, live: Live, event: Event, declared: NotificationType
) -> tuple[str, ...] | None:
    if declared.audience is None:
        return None
    reader = Reader(live.setup.config.server.language, live.setup.config.server.timezone)
    scene = live.renderer.scene(event, tx.facts(event.tenant, [event]), reader)
    variables = template_variables(event, scene)
    names = []
    for template in declared.audience:
        try:
            skeleton = template.skeleton(variables, reader)
        except TemplateFailure as failure:
            raise Invalid(f"the audience of {declared.name} fails: {failure}", "payload") from None
        # Split before filling, so that a value with a line break stays one name.
        names += [skeleton.fill(line).strip() for line in skeleton.text.splitlines()]
    return tuple(dict.fromkeys(filter(None, names)))
