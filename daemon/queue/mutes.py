"""Finds the mute that keeps an event from a channel."""

from daemon.model.event import Event
from daemon.model.mute import Mute, MuteMatcher
from daemon.store import Transaction


class MuteLookup:
    """Remembers its answers, so it serves for one transaction."""

    def __init__(self, tx: Transaction, now: float) -> None:
        self._tx = tx
        self._now = now
        self._by_tenant: dict[str, list[Mute]] = {}
        self._named: set[str] = set()
        self._covering: dict[tuple[int, str], list[Mute]] = {}

    def covering(self, event: Event, channel: str) -> Mute | None:
        if event.tenant not in self._by_tenant:
            self._by_tenant[event.tenant] = self._tx.mutes.in_force(event.tenant, self._now)
            self._named.update(*(mute.channels for mute in self._by_tenant[event.tenant]))
        if not (in_force := self._by_tenant[event.tenant]):
            return None
        # Channels that no mute names are all alike.
        key = (event.id, channel if channel in self._named else "")
        if key not in self._covering:
            applying = (mute for mute in in_force if mute.silences(channel))
            self._covering[key] = MuteMatcher(applying, event).covering_all()
        return next(iter(self._covering[key]), None)
