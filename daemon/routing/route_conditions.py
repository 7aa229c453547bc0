"""Tells whether a route takes an event and, if not, why."""

from collections.abc import Iterator, Sequence
from email.utils import getaddresses

from daemon.config.settings import RouteSettings
from daemon.model.event import Event, type_matches
from daemon.model.patterns import matches_any
from daemon.model.text import without_controls

_COMPARED_CHARACTERS = 1000


def route_name(index: int) -> str:
    return f"routes[{index}]"


def verdicts(
    routes: Sequence[RouteSettings], event: Event, own_audience: tuple[str, ...] | None
) -> Iterator[tuple[int, RouteSettings, str | None]]:
    """Yield each route of the event's tenant, with why it does not take it, or `None`."""
    final = "a sensitive event follows no route" if event.sensitive else None
    for index, route in enumerate(routes):
        if route.tenant == event.tenant:
            why_not = final or _mismatch(route, event, own_audience)
            if route.final and not why_not:
                final = f"{route_name(index)} has taken it, and is final"
            yield index, route, why_not


def _mismatch(
    route: RouteSettings, event: Event, own_audience: tuple[str, ...] | None
) -> str | None:
    if not any(type_matches(pattern, event.type) for pattern in route.types):
        return f"it takes only the types {', '.join(route.types)}"
    # A route that sets the priority would otherwise undo its own condition.
    priority = (route.priority and event.sent_priority) or event.priority
    if priority.is_below(route.min_priority):
        return f"it takes only priority {route.min_priority} and above"
    if route.unaddressed and own_audience is not None:
        return "it takes only events without an audience of their own"
    if route.drop and _is_protected(route, event):
        return "only a route that names its type can drop a mandatory event, or the daemon's own"
    return _content_mismatch(route, event) if route.content_conditions else None


def _content_mismatch(route: RouteSettings, event: Event) -> str | None:
    if route.keys and event.publisher not in route.keys:
        return f"it takes only events of the keys {', '.join(route.keys)}"
    if route.tags and {*map(str.casefold, route.tags)}.isdisjoint(map(str.casefold, event.tags)):
        return f"it takes only events with one of the tags {', '.join(route.tags)}"
    for side, patterns in (("from", route.mail_from), ("to", route.mail_to)):
        fits = [matches_any(patterns, each) for each in _addresses(event, side)] if patterns else []
        # A mail is one event, which its other recipients still need.
        if patterns and not (any(fits) and (all(fits) or not route.drop)):
            return f"it takes only mail {side} {', '.join(patterns)}"
    if route.title and not matches_any(route.title, _title(event)):
        return f"it takes only titles like {', '.join(route.title)}"
    return None


def _is_protected(route: RouteSettings, event: Event) -> bool:
    is_named = any(each != "*" and type_matches(each, event.type) for each in route.types)
    return (event.mandatory or event.is_own) and not is_named


def _addresses(event: Event, side: str) -> list[str]:
    """Return the addresses that a mail's payload has, without their names."""
    written = event.payload.get(side)
    if not isinstance(written, str):
        return []
    written = written[:_COMPARED_CHARACTERS]
    # Brackets are comments, which the parser follows by recursion.
    parsed = getaddresses([written]) if written.count("(") < 50 else []
    return [address for _, address in parsed if address] or [written]


def _title(event: Event) -> str:
    """Return the title or, as people see it if there is none, the body's first line."""
    title, body = (without_controls(t[:_COMPARED_CHARACTERS]) for t in (event.title, event.body))
    return title.strip() or body.strip().partition("\n")[0].strip()
