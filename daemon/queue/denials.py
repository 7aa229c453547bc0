"""Tells a refused address from a refused account, by whether other addresses fail too.

A provider may use the same words for both, so its channel reports only a denial.
"""

from enum import Enum, auto

_REMEMBERED = 500
# With this many addresses denied in a row, a further one is not worth an early probe.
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
        self._is_last_failure = False

    @property
    def is_in_doubt(self) -> bool:
        """Whether the service may work after all, for an address that has not been denied."""
        return self._is_last_failure and len(self._unexplained) < _CONVINCING

    def note_denial(self, address: str) -> Blame:
        if address not in self.counts:
            self._unexplained.add(address)
        self.counts[address] = self.counts.pop(address, 0) + 1
        if len(self.counts) > _REMEMBERED:
            self._forget(next(iter(self.counts)))
        if address not in self._unexplained:
            return Blame.ADDRESS
        self._is_last_failure = True
        return Blame.ACCOUNT if len(self._unexplained) > 1 else Blame.UNKNOWN

    def note_success(self, address: str) -> None:
        self._forget(address)
        self._unexplained.clear()

    def note_other_failure(self) -> None:
        self._is_last_failure = False

    def _forget(self, address: str) -> None:
        self.counts.pop(address, None)
        self._unexplained.discard(address)
