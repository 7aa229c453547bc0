"""A mute: a time in which some events are stored, but not sent."""

import fnmatch
import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from daemon.model.event import AlertName, Event, type_matches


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

    def covers(self, event: Event, alerts: Collection[AlertName] | None = None) -> bool:
        """Return whether it matches the event and all of its alerts, or all of these."""
        # A receipt or a password reset is silenced only on purpose.
        types = [each for each in self.types if each != "*" or not event.mandatory]
        if (self.types or event.mandatory) and not any(type_matches(t, event.type) for t in types):
            return False
        if not self.alerts:
            return True
        if alerts is None:
            alerts = event.alert.alerts if event.alert else ()
        matches = _compiled(self.alerts).match
        return bool(alerts) and all(matches(key) or matches(name) for key, name in alerts)

    def silences(self, channel: str) -> bool:
        return not self.channels or channel in self.channels


@lru_cache(256)
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    # Only * and ? are special, since brackets are common in keys.
    return re.compile("|".join(fnmatch.translate(each.replace("[", "[[]")) for each in patterns))
