"""Bounds what one request expands into, before anything of it is stored."""

from collections.abc import Iterable

from pydantic_core import to_json

from daemon.loading import Setup
from daemon.model.computing import count_steps
from daemon.model.errors import Invalid
from daemon.model.event import Event
from daemon.model.recipient import GROUP_PREFIX, Target
from daemon.routing.audience import channels_of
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
        self._groups: dict[str, tuple[int, int]] = {}
        """For each group: how many groups and how many people it holds, at any depth."""

    def add(self, tx: Transaction, event: Event, targets: Iterable[Target]) -> int:
        """Count an event, and return how many people it reaches at most. Raises `Invalid`."""
        groups = people = deliveries = 0
        for target in targets:
            count_steps(len(target.to or ()) // _NAMES_A_STEP)
            reached = 0
            for name in set(target.to or ()):
                inner, members = self._size_of(tx, event.tenant, name)
                reached, groups = reached + members, groups + inner
                if groups > MOST_GROUPS:
                    cause = f"reaches more than {MOST_GROUPS:,} groups, with those inside others"
                    raise Invalid(cause, "to")
            people += reached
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

    def _size_of(self, tx: Transaction, tenant: str, name: str) -> tuple[int, int]:
        if not name.startswith(GROUP_PREFIX):
            return 0, 1
        if name not in self._groups:
            groups = tx.groups.with_nested(tenant, name.removeprefix(GROUP_PREFIX), MOST_GROUPS)
            count_steps(5 * len(groups))
            people = tx.groups.count_people(tenant, groups)
            count_steps(people // _MEMBERS_A_STEP)
            self._groups[name] = len(groups), people
        return self._groups[name]
