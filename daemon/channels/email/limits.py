"""What a relay has shown that it allows: connections at once, mails on each, and their size."""

import math
import time
from collections.abc import Callable

_HOLD_SECONDS = 60.0
# A relay goes on counting a connection for a moment after QUIT.
_LINGER_SECONDS = 1.0


class RelayLimits:
    """The limits learned from one relay's refusals. It does no I/O."""

    def __init__(self, mails_per_connection: int) -> None:
        self.clock: Callable[[], float] = time.monotonic
        self.mails_per_connection = mails_per_connection
        self.largest_mail = math.inf
        """As its latest greeting said."""
        self._connections = math.inf
        self._held_until = -math.inf
        self._closed_at = -math.inf

    def connections(self, working: int) -> float:
        """Return how many connections may be open, given how many have already carried a mail.

        Once the hold is over they grow one at a time, so that a limit costs one refusal a minute.
        """
        if self.clock() < self._held_until:
            return self._connections
        return max(self._connections, working + 1)

    def lower_connections(self, count: int) -> None:
        self._connections = count
        self._held_until = self.clock() + _HOLD_SECONDS

    def end_hold(self) -> None:
        self._held_until = -math.inf

    def lower_mails(self, count: int) -> None:
        self.mails_per_connection = min(self.mails_per_connection, count)

    def note_close(self) -> None:
        self._closed_at = self.clock()

    @property
    def may_count_closed(self) -> bool:
        """Whether the relay may still be counting a connection that has been closed."""
        return self.clock() - self._closed_at < _LINGER_SECONDS
