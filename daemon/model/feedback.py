"""Feedback: what an application is told of its messages and its people."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple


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
