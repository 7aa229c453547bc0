"""An alert: one thing that is wrong, from its first firing until it resolves or goes stale."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from daemon.model.event import AlertName, Priority


class AlertReport(NamedTuple):
    """What a sender says of one alert."""

    key: str
    is_firing: bool
    name: str = ""
    """Its labels in words, where the key is only a hash of them."""
    title: str = ""
    body: str = ""
    url: str = ""
    """These three are its part of a list. Without a title, its event's own text is used."""
    priority: Priority | None = None
    """`None`: its event's."""
    ends_at: float | None = None
    """When it resolves unless it is reported again. `None`: it goes stale instead."""


class AlertBatch(NamedTuple):
    """The reports that came with one event."""

    reports: Sequence[AlertReport]
    is_worded: bool = True
    """Whether the event's text is the sender's own for all of them, and not a list of ours."""
    footer: str = ""
    is_stored_anyway: bool = True
    """Whether history gets the event even if it changes nothing."""


class News(StrEnum):
    """What has happened to an open alert, and is yet to be told."""

    CHANGED = "changed"
    REPEATED = "repeated"
    SETTLED = "settled"
    """It has stopped flapping, and is firing."""
    RAISED = "raised"
    RESOLVED = "resolved"


@dataclass(slots=True, kw_only=True)
class Alert:
    id: int
    tenant: str
    key: str
    publisher: str
    thread: int = 0
    """That of the alerts with which it was told."""
    audience: str = ""
    """A hash of its event's type, `to` and `channels`."""
    name: str = ""
    title: str = ""
    body: str = ""
    url: str = ""
    text_hash: str = ""
    priority: Priority = Priority.LOW
    """The highest that it has had since it opened."""
    is_open: bool = False
    news: News | None = None
    opened_at: float = 0.0
    seen_at: float = 0.0
    """When it was last reported."""
    told_at: float = 0.0
    expires_at: float | None = None
    """When it goes stale or ends, if it is open, and else when it is forgotten."""
    resolves_on_expiry: bool = False
    repeats_after: float | None = None
    """Set if its sender will not report it again by the time that it is to be repeated."""
    openings: list[float] = field(default_factory=list)
    """The latest times at which it has opened."""
    settles_at: float | None = None
    """Set while it is flapping: when its state is believed, unless that changes again."""

    @property
    def is_flapping(self) -> bool:
        return self.settles_at is not None

    @property
    def is_live(self) -> bool:
        """Whether its people take it to be firing or flapping."""
        return self.is_open or self.is_flapping or self.news is not None

    @property
    def repeats_at(self) -> float | None:
        is_steady = self.is_open and not self.is_flapping
        return self.told_at + self.repeats_after if self.repeats_after and is_steady else None

    @property
    def due_at(self) -> float | None:
        times = (0.0 if self.news else None, self.expires_at, self.settles_at, self.repeats_at)
        return min((time for time in times if time is not None), default=None)

    @property
    def names(self) -> AlertName:
        return AlertName(self.key, self.name)
