"""Which instance of a channel sends which delivery.

Queue positions only rise, so an instance admitted exactly the positions between its reload and the
next. Nothing needs storing: after a restart or a replay a delivery is the current instance's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import anyio

from daemon.breaker import Verdict
from daemon.channels.instance import ChannelInstance

_NO_END = 2**62


@dataclass(eq=False)
class Generation:
    instance: ChannelInstance | None
    """`None` while the channel is removed or disabled."""
    positions: list[range]
    failures: int = 0
    """Channel faults in a row, whatever the breaker made of them."""
    running: int = 0
    background: anyio.CancelScope | None = field(default=None, repr=False)


class Generations:
    def __init__(self) -> None:
        self.current = Generation(None, [range(_NO_END)])
        self.retired: list[Generation] = []

    def succeed(self, instance: ChannelInstance | None, position: int) -> None:
        old = self.current
        old.positions = [range(span.start, min(span.stop, position)) for span in old.positions]
        self.retired.append(old)
        self.current = Generation(instance, [range(position, _NO_END)])
        self._hand_over(old)

    def orphaned(self) -> Sequence[range]:
        """The positions that no instance is left to send."""
        if self.current.instance:
            return ()
        return tuple(self.current.positions) if self.retired else (range(_NO_END),)

    def of(self, position: int) -> Generation:
        holders = (t for t in self.retired if any(position in span for span in t.positions))
        return next(holders, self.current)

    def record(self, generation: Generation, verdict: Verdict) -> None:
        if verdict is not Verdict.NEUTRAL:
            generation.failures = generation.failures + 1 if verdict is Verdict.FAILURE else 0
        if generation is not self.current:
            self._hand_over(generation)

    def _hand_over(self, retired: Generation) -> None:
        """An old instance that keeps failing gives its deliveries up: it may be what was mended."""
        instance = retired.instance
        if instance is None or retired.failures >= instance.settings.breaker.threshold:
            self.current.positions += retired.positions
            retired.positions = []
