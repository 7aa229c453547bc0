"""Tells a refused address from a refused account, by whether other addresses fail too.

A provider may use the same words for both, so its channel reports only a denial.
"""

from enum import Enum, auto

_REMEMBERED = 500
# With this many addresses denied in a row, only a newer message is worth an early probe.
_CONVINCING = 20


class Blame(Enum):
    ADDRESS = auto()
    """Another address has worked since this one was first denied."""
    UNKNOWN = auto()
    """It is the only address to have been tried."""
    ACCOUNT = auto()
    """Several addresses were denied, and none has worked."""


class Denials:
    """The denials of one service. It does no I/O."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        """For each address, its denials since it last worked."""
        self._unexplained: set[str] = set()
        """Those that were first denied after the last success of any."""
        self.is_last_failure = False
        """If so, the service may work after all, for an address that has not been denied."""
        self._newest_position = 0

    @property
    def only_past(self) -> int | None:
        """Once they are convincing: the queue position past which a message is worth a probe."""
        return self._newest_position if len(self._unexplained) >= _CONVINCING else None

    def note_denial(self, address: str, position: int) -> Blame:
        self.is_last_failure, self._newest_position = True, max(self._newest_position, position)
        if address not in self.counts:
            self._unexplained.add(address)
        self.counts[address] = self.counts.pop(address, 0) + 1
        if len(self.counts) > _REMEMBERED:
            self._forget(next(iter(self.counts)))
        if address not in self._unexplained:
            return Blame.ADDRESS
        return Blame.ACCOUNT if len(self._unexplained) > 1 else Blame.UNKNOWN

    def note_success(self, address: str) -> None:
        self._forget(address)
        self._unexplained.clear()

    def note_other_failure(self) -> None:
        self.is_last_failure = False

    def _forget(self, address: str) -> None:
        self.counts.pop(address, None)
        self._unexplained.discard(address)
