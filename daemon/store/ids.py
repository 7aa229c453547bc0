"""The one sequence that numbers events, deliveries, queue positions and claims."""

from daemon.model.clock import Clock

_EPOCH = 1_767_225_600  # 2026
_PER_SECOND = 1_000_000


def time_of(number: int) -> float:
    """Return when an id was taken, by the steady clock."""
    return _EPOCH + number / _PER_SECOND


def id_at(steady: float) -> int:
    """Return the id that would be taken at this time."""
    return int((steady - _EPOCH) * _PER_SECOND)


class Ids:
    """Hands out ids: microseconds, made to rise strictly.

    Unlike a row id, one is known before its row is written, and is not given again after pruning
    or after restoring a backup, which would repeat a Message-ID. They stay below 2**53.
    """

    def __init__(self, clock: Clock, highest_stored: int) -> None:
        self._clock = clock
        self.highest = highest_stored

    def continue_from(self, highest_of_any_node: int) -> None:
        self.highest = max(self.highest, highest_of_any_node)

    def take(self, count: int = 1) -> int:
        """Return the first of `count` new consecutive ids."""
        first = max(self.highest + 1, id_at(self._clock.steady()))
        self.highest = first + count - 1
        return first
