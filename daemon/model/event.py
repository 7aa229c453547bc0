"""An event: one thing that happened, as a publisher sent it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from daemon.model.file import File
from daemon.model.question import Action

DEFAULT_TENANT = "default"
OWN_TYPE_PREFIX = "tidings."

SENSITIVE_FIELDS = ("title", "body", "url", "tags", "payload", "actions")

BodyFormat = Literal["text", "markdown"]


class Priority(StrEnum):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        """From 0 for the lowest."""
        return _RANKS[self]

    def is_below(self, other: "Priority") -> bool:
        return _RANKS[self] < _RANKS[other]


_RANKS = {priority: rank for rank, priority in enumerate(Priority)}


class Subject(NamedTuple):
    """The thing in the application that an event is about."""

    type: str
    id: str

    @property
    def key(self) -> str:
        """Unambiguous, because a subject's type holds no slash."""
        return f"{self.type}/{self.id}"


class UpdateKind(StrEnum):
    """What an event does to its thread."""

    UPDATED = "updated"
    """It `replaces` the event before it."""
    RAISED = "raised"
    """Likewise, but with a higher priority, or as an alert that has opened again."""
    REPEATED = "repeated"
    CHANGED = "changed"
    """Only an alert's text has changed."""
    UNMUTED = "unmuted"
    """As `CHANGED`, but it also makes up for the steps that a mute has held back."""
    RESOLVED = "resolved"
    PARTLY_RESOLVED = "partly_resolved"
    """Some of the thread's alerts have resolved. It replaces nothing."""
    CLOSED = "closed"
    """Its question has ended. It only edits messages that have gone out, and replaces no event."""
    IGNORED = "ignored"
    """It reports of an alert what is known already. It is in history, and in no thread."""


class AlertStatus(StrEnum):
    FIRING = "firing"
    FLAPPING = "flapping"
    RESOLVED = "resolved"


class AlertName(NamedTuple):
    key: str
    name: str = ""


class AlertInfo(NamedTuple):
    """What an event says of the alerts that it is about."""

    status: AlertStatus
    alerts: tuple[AlertName, ...]
    lasted: float | None = None
    marks_title: bool = False
    """The title does not show the status, so that is put before it."""


_RESOLUTIONS = (UpdateKind.RESOLVED, UpdateKind.PARTLY_RESOLVED)
_ROUTED = (None, UpdateKind.UPDATED, UpdateKind.RAISED, UpdateKind.REPEATED)


# Not frozen, which would triple the time to make one: that happens for each claim too.
@dataclass(slots=True, kw_only=True)
class Event:
    """Read-only by convention: the deliveries of one claim share it."""

    id: int
    created_at: float
    tenant: str = DEFAULT_TENANT
    publisher: str = ""
    type: str | None = None
    title: str = ""
    body: str = ""
    format: BodyFormat = "text"
    priority: Priority = Priority.NORMAL
    sent_priority: Priority | None = None
    """What its sender gave it, if a route has set `priority`."""
    dropped: str | None = None
    """Which route has dropped it, and why."""
    url: str | None = None
    tags: tuple[str, ...] = ()
    shows_tags: bool = False
    """People see its tags, as ntfy's senders expect."""
    to: tuple[str, ...] | None = None
    channels: tuple[str, ...] | None = None
    payload: Mapping[str, Any] = field(default_factory=dict)
    payload_version: int | None = None
    declared: bool = False
    """Whether its type was in the catalog when it was accepted."""
    mandatory: bool = False
    category: str | None = None
    """These two are as its type had them, for a node that does not have the type now."""
    immediate: bool = False
    sensitive: bool = False
    """Its `SENSITIVE_FIELDS` are stored apart, and are filled in only in order to send it."""
    is_withheld: bool = False
    """It is sensitive, and is without those fields."""
    actor: str | None = None
    subject: Subject | None = None
    send_at: float | None = None
    expire_after: float | None = None
    """How long its deliveries may stay queued, if that is less than their channel allows."""
    unknown: tuple[str, ...] = ()
    """The names in its audience, or in its routes', that were neither a person nor a group."""
    wants_acknowledgement: bool = False
    """It escalates unless somebody acknowledges it."""
    acknowledged_at: float | None = None
    acknowledged_by: str | None = None
    is_cancelled: bool = False
    thread: int | None = None
    """The id of the first of the events that update each other."""
    update_kind: UpdateKind | None = None
    replaces: int | None = None
    sequence: str | None = None
    """A sender's own name for the thread."""
    follows_thread: bool = False
    """It names no audience, and so is also for whoever has had the thread."""
    keeps_priority: bool = False
    """It names none, and so has that of the event that it replaces."""
    alert: AlertInfo | None = None
    gather: float | None = None
    """It waits this long, and then leaves in one digest with other alerts."""
    attachments: tuple[File, ...] = ()
    keeps_attachments: bool = False
    """It names none, and so has those of the event that it replaces."""
    actions: tuple[Action, ...] = ()
    has_type_actions: bool = False
    """It names no actions: these are its type's answers, and its type's links are shown too."""
    answer_within: float | None = None
    question: int | None = None
    """The id of the question that its answers belong to."""
    size: int = 0
    """Roughly the bytes that it takes in memory. 0 if it is small, or not from the store."""

    @property
    def due_at(self) -> float:
        return max(self.send_at or 0, self.created_at)

    @property
    def stale_at(self) -> float:
        """When `expire_after` has passed by the wall clock, whatever it has waited for."""
        return self.due_at + (self.expire_after or math.inf)

    @property
    def is_resolution(self) -> bool:
        return self.update_kind in _RESOLUTIONS

    @property
    def is_routed(self) -> bool:
        """Whether it goes to its audience and routes, and not just to its thread's people."""
        return self.update_kind in _ROUTED

    @property
    def has_own_text(self) -> bool:
        """Whether rendering adds no words to it."""
        is_plain = not (self.declared or self.shows_tags)
        return is_plain and (not self.alert or self.alert.status is AlertStatus.FIRING)

    @property
    def is_own(self) -> bool:
        """Whether the daemon published it about itself."""
        return self.type is not None and self.type.startswith(OWN_TYPE_PREFIX)


def type_matches(pattern: str, event_type: str | None) -> bool:
    """Match a type: `*` takes every event, and `backup.*` takes `backup` and all below it."""
    if pattern == "*":
        return True
    if event_type is not None and pattern.endswith(".*"):
        return event_type == pattern[:-2] or event_type.startswith(pattern[:-1])
    return event_type == pattern
