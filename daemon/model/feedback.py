"""Feedback: what an application is told of its messages and its people."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from daemon.model.bare_address import person_id
from daemon.model.event import Event


class FeedbackKind(StrEnum):
    DELIVERED = "delivered"
    FAILED = "failed"
    BOUNCED = "bounced"
    READ = "read"
    ACKNOWLEDGED = "acknowledged"
    ANSWERED = "answered"
    UNSUBSCRIBED = "unsubscribed"
    RESUBSCRIBED = "resubscribed"
    ADDRESS_GONE = "address_gone"


class Feedback(NamedTuple):
    """One entry of the log. It holds none of a message's text, and outlasts history."""

    tenant: str
    kind: FeedbackKind
    at: float
    recipient: str = ""
    event_id: int | None = None
    delivery_id: int | None = None
    channel: str | None = None
    address: str | None = None
    facts: Mapping[str, Any] | None = None
    """What only its kind has."""
    event_type: str | None = None
    id: int = 0
    """The store fills in these two."""


class Responder(NamedTuple):
    """Who acknowledges or answers: a recipient, one of a channel's own addresses, or a key."""

    recipient: str = ""
    channel: str | None = None
    key: str | None = None

    @property
    def name(self) -> str:
        """As the event's other readers see it, who must not learn a bare address."""
        return person_id(self.recipient) or (
            f"key {self.key}" if self.key else f"channel {self.channel}"
        )

    def feedback(self, kind: FeedbackKind, event: Event, now: float, **facts: str) -> Feedback:
        entry = Feedback(event.tenant, kind, now, self.recipient, event.id, channel=self.channel)
        return entry._replace(facts={"by": self.name, **facts})
