"""What a person's inbox holds."""

from typing import NamedTuple


class InboxRow(NamedTuple):
    """One item of an inbox. Its event is kept for as long as a row points to it."""

    id: int
    event_id: int
    created_at: float
    read_at: float | None
    open: bool


class InboxState(NamedTuple):
    """What a live page follows."""

    unread: int = 0
    revision: int = 0
    """It rises when an item is updated in place."""


class InboxCounts(NamedTuple):
    unread: int = 0
    open: int = 0
