"""What a run is to do, and how that is divided into parts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.soak.tally import Tally


class PartPlan(NamedTuple):
    number: int
    events: int
    kills: int
    is_steady: bool = False


@dataclass(frozen=True)
class Plan:
    events: int = 1_000_000
    """The least number of events in the parts with crashes."""
    kills: int = 1000
    part_events: int = 50_000
    steady_events: int = 50_000
    nodes: int = 1
    rate: float = 3000
    more_inbox: int = 0
    """For every hundred events of the mix, so many more go only to one inbox."""
    seed: int = 1
    minutes: float = 30
    """The time limit for a part, after which the run fails."""

    def next_part(self, done: Sequence[Tally]) -> PartPlan | None:
        """Return the part that follows these, if any. The steady one comes last."""
        number = len(done) + 1
        events = self.events - sum(part.planned_events for part in done if not part.is_steady)
        kills = max(self.kills - sum(part.planned_kills for part in done), 0)
        if events > 0:
            parts = math.ceil(events / self.part_events)
            return PartPlan(number, math.ceil(events / parts), math.ceil(kills / parts))
        if self.steady_events and not (done and done[-1].is_steady):
            return PartPlan(number, self.steady_events, 0, is_steady=True)
        return None
