"""Which instance of a channel sends which delivery.

Queue positions only rise, so an instance admitted exactly the positions between its reload and the
next. Nothing needs storing: after a restart or a replay a delivery is the current instance's.
"""

from dataclasses import dataclass, field

import anyio

from daemon.channels.instance import ChannelInstance
from daemon.queue.claiming import InstanceAt

_NO_END = 2**62


@dataclass(eq=False)
class Generation:
    """A channel's settings between two reloads, and the queue positions that they send."""

    instance: ChannelInstance | None
    """`None` while the channel is removed or disabled."""
    positions: tuple[range, ...] = ()
    """Only a retired generation has any. The current one sends all that no other does."""
    retired_at: int = _NO_END
    """The first id that was taken after it."""
    is_failing: bool = False
    """Its last attempt was a channel fault, or was put off for long."""
    running: int = 0
    background: anyio.CancelScope | None = field(default=None, repr=False)


class Generations:
    """A channel's current generation, and the earlier ones that have not been closed yet."""

    def __init__(self) -> None:
        self.current = Generation(None)
        self.retired: list[Generation] = []

    def replace_current(self, instance: ChannelInstance | None, position: int) -> None:
        """Retire the current generation. From this queue position on, `instance` admits."""
        old = self.current
        if old.instance:
            old.positions, old.retired_at = self._unowned_before(position), position
            self.retired.append(old)
        self.current = Generation(instance)
        if old.is_failing:
            self.hand_over(old)

    def hand_over(self, generation: Generation | None = None) -> None:
        """Move the backlog of one retired generation, or of all, to the current one.

        If the channel is not loaded any more, all of its backlog then waits for it.
        """
        for retired in self.retired:
            if generation in (None, retired) or self.current.instance is None:
                retired.positions = ()

    def earlier_positions(self) -> list[range]:
        """Return the positions that retired generations still send."""
        return [span for each in self.retired for span in each.positions]

    def of(self, position: int) -> Generation:
        """Return the generation that sends this position."""
        return (self.retired and _owner(self._owners(), position)) or self.current

    def snapshot(self) -> InstanceAt | None:
        """Return `of` for use on another thread, or `None` if no instance can send anything."""
        if not (owners := self._owners()):
            return None
        if len(owners) == 1:
            only = owners[0][0].instance
            return lambda position: only
        return lambda position: (_owner(owners, position) or owners[-1][0]).instance

    def _owners(self) -> list[tuple[Generation, tuple[range, ...]]]:
        owners = [(each, each.positions) for each in self.retired if each.positions]
        if self.current.instance:
            return [*owners, (self.current, (range(_NO_END),))]
        # A delivery that is queued anew while the channel drains goes with the latest settings.
        return [*owners, (owners[-1][0], (range(_NO_END),))] if owners else []

    def _unowned_before(self, position: int) -> tuple[range, ...]:
        spans, start = [], 0
        owned = (span for each in self.retired for span in each.positions)
        for span in (*sorted(owned, key=lambda span: span.start), range(position, _NO_END)):
            spans.append(range(start, span.start))
            start = span.stop
        return tuple(filter(None, spans))


def _owner(owners: list[tuple[Generation, tuple[range, ...]]], position: int) -> Generation | None:
    return next((each for each, spans in owners if any(position in s for s in spans)), None)
