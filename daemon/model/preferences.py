"""What a person wants to hear about. Everything is on, unless a matching entry says off."""

import math
from collections.abc import Collection, Mapping
from typing import Final, Literal

from daemon.model.event import type_matches

ON: Final = "on"
"""Unlike `True`, it overrules the wider entries that say off."""
ANY_CHANNEL = "*"

Choice = bool | Literal["on"]
Preferences = Mapping[str, Choice | Mapping[str, Choice]]
"""By type pattern: one choice for all channels, or a choice for each."""


def covers(pattern: str, event_type: str | None, category: str | None) -> bool:
    return type_matches(pattern, event_type) or bool(category and pattern == f"{category}.*")


def by_channel(entry: Choice | Mapping[str, Choice]) -> dict[str, Choice]:
    return {ANY_CHANNEL: entry} if isinstance(entry, bool | str) else dict(entry)


def allows(
    preferences: Preferences, event_type: str | None, category: str | None, names: Collection[str]
) -> bool:
    """Return whether no entry says off under any of a channel's names, or a narrower one `ON`."""
    off = on = -1.0
    for pattern, entry in preferences.items():
        if covers(pattern, event_type, category):
            said = [c for name, c in by_channel(entry).items() if name in (*names, ANY_CHANNEL)]
            if False in said:
                off = max(off, _narrowness(pattern))
            elif ON in said:
                on = max(on, _narrowness(pattern))
    return off < 0 or on > off


def _narrowness(pattern: str) -> float:
    return pattern.count(".") if pattern.endswith("*") else math.inf
