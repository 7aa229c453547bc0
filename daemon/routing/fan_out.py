"""Bounds what one request expands into, before anything of it is stored."""

from collections.abc import Iterable

from pydantic_core import to_json

from daemon.loading import Setup
from daemon.model.computing import count_steps
from daemon.model.errors import Invalid
from daemon.model.event import Event
from daemon.model.recipient import Target
from daemon.routing.audience import channels_of, groups_in
from daemon.store import Transaction

MOST_GROUPS = 2000
SMALLEST_MESSAGE = 1000
_NAMES_A_STEP = 5
_MEMBERS_A_STEP = 200


class FanOut:
    """Sums people times channels times bytes over a request. Someone in two groups counts twice."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._bytes = 0
        self._sizes: dict[frozenset[str], tuple[int, int]] = {}

    def add(self, tx: Transaction, event: Event, targets: Iterable[Target]) -> int:
        """Count an event, and return how many people it reaches at most. Raises `Invalid`."""
        groups = people = deliveries = 0
        for target in targets:
            names = set(target.to or ())
            count_steps(len(names) // _NAMES_A_STEP)
            named = groups_in(names)
            inner, members = self._size_of(tx, event.tenant, named) if named else (0, 0)
            if (groups := groups + inner) > MOST_GROUPS:
                raise Invalid(f"reaches more than {MOST_GROUPS:,} groups, with nested ones", "to")
            people += (reached := len(names) - len(named) + members)
            deliveries += max(reached, 1) * channels_of(self._setup, target)
        size = len(event.title) + len(event.body)
        size += len(to_json(event.payload)) if event.payload else 0
        self._bytes += deliveries * max(size, SMALLEST_MESSAGE)
        if self._bytes > (limit := self._setup.config.server.max_fan_out):
            raise Invalid(
                f"up to {deliveries:,} messages of {size:,} bytes would take this request past "
                f"{limit.human_readable(decimal=True)} (server.max_fan_out); send less at once",
                "to",
            )
        return people

    def _size_of(self, tx: Transaction, tenant: str, named: set[str]) -> tuple[int, int]:
        """Return how many groups and how many people these groups hold, at any depth."""
        if (key := frozenset(named)) not in self._sizes:
            nested = tx.groups.with_nested(tenant, named, MOST_GROUPS).values()
            groups = [group for inner in nested for group in inner]
            count_steps(len(groups))
            counts = tx.groups.count_people(tenant, set(groups[:MOST_GROUPS]))
            count_steps(sum(counts.values()) // _MEMBERS_A_STEP)
            self._sizes[key] = len(groups), sum(counts.get(group, 0) for group in groups)
        return self._sizes[key]
