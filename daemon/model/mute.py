"""A mute: a time in which some events are stored, but not sent."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from daemon.model.event import AlertName, Event, type_matches
from daemon.model.patterns import expression_of


class Mute(NamedTuple):
    """It silences what matches each of its three lists that is not empty."""

    id: int
    tenant: str
    starts_at: float
    ends_at: float
    types: tuple[str, ...] = ()
    alerts: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    reason: str = ""
    created_by: str = ""

    @property
    def in_words(self) -> str:
        return f"mute {self.id} ({self.reason})" if self.reason else f"mute {self.id}"

    def matches_type(self, event: Event) -> bool:
        # A receipt or a password reset is silenced only on purpose.
        if not self.types:
            return not event.mandatory
        return any(
            type_matches(each, event.type) and not (each == "*" and event.mandatory)
            for each in self.types
        )

    def silences(self, channel: str) -> bool:
        return not self.channels or channel in self.channels


class MuteMatcher:
    """Finds the mutes that cover an event, or one of its alerts."""

    def __init__(self, mutes: Iterable[Mute], event: Event) -> None:
        fitting = [mute for mute in mutes if mute.matches_type(event)]
        self._alerts = event.alert.alerts if event.alert else ()
        self.without_patterns = [mute for mute in fitting if not mute.alerts]
        self._with_patterns = [mute for mute in fitting if mute.alerts]

    def by_pattern(self, alert: AlertName) -> Mute | None:
        """Return the first mute whose patterns match the alert's key, or else its name."""
        if not self._with_patterns:
            return None
        index = self._search(alert)
        return None if index is None else self._with_patterns[index]

    def covers_any(self) -> bool:
        return bool(self.without_patterns) or any(map(self.by_pattern, self._alerts))

    def covering_all(self) -> list[Mute]:
        """Return mutes that between them leave nothing of the event to tell, or none."""
        if self.without_patterns:
            return self.without_patterns
        found = set()
        for alert in self._alerts:
            if (mute := self.by_pattern(alert)) is None:
                return []
            found.add(mute)
        return sorted(found)

    @cached_property
    def _search(self) -> Callable[[AlertName], int | None]:
        return _search_for(tuple(mute.alerts for mute in self._with_patterns))


@lru_cache(8)
def _search_for(lists: tuple[tuple[str, ...], ...]) -> Callable[[AlertName], int | None]:
    """Return a function that gives the index of the first list with a matching pattern."""
    match = re.compile("|".join(f"({expression_of(each)})" for each in lists)).match

    @lru_cache(2048)  # Each stage asks about the same alerts.
    def search(alert: AlertName) -> int | None:
        found = match(alert.key) or match(alert.name)
        return found.lastindex - 1 if found and found.lastindex else None

    return search
