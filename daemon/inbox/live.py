"""Follows one person's unread count, and the updates of their items."""

from collections.abc import AsyncGenerator, Callable

from daemon.model.bus import inbox_topic
from daemon.model.clock import Clock, Signal
from daemon.model.inbox import InboxState
from daemon.store import Store, Transaction
from daemon.store.batched_reads import BatchedReads

PING_SECONDS = 25.0


class LiveCounts:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._bus = store.bus
        self._reads = BatchedReads(store)
        self._clock = clock
        self._subscribers: set[Signal] = set()
        self._is_closed = False

    def __len__(self) -> int:
        return len(self._subscribers)

    def close(self) -> None:
        """End every stream, so that none holds up the shutdown."""
        self._is_closed = True
        for signal in self._subscribers:
            signal.wake()

    async def follow(
        self, tenant: str, recipient: str, is_allowed: Callable[[Transaction], bool]
    ) -> AsyncGenerator[InboxState | None]:
        """Yield the state now and after each change, and `None` when a ping is due.

        Nothing is buffered: a slow reader skips to the latest. It ends once `is_allowed` is false.
        """

        def read_state(tx: Transaction) -> InboxState | None:
            return tx.inbox.state(tenant, recipient) if is_allowed(tx) else None

        signal, shown = Signal(), None
        ping_at = self._clock.steady() + PING_SECONDS
        self._subscribers.add(signal)
        try:
            # Subscribed before the first read, so that no change falls in between.
            with self._bus.subscribe(inbox_topic(tenant, recipient), signal):
                while not self._is_closed:
                    if (state := await self._reads.read(read_state)) is None:
                        break
                    if state != shown:
                        yield (shown := state)
                    if self._clock.steady() >= ping_at:
                        ping_at = self._clock.steady() + PING_SECONDS
                        yield None
                    await self._clock.rest(signal, ping_at - self._clock.steady())
        finally:
            self._subscribers.remove(signal)
