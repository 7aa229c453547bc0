"""What a person's inbox holds."""

from enum import IntEnum
from typing import NamedTuple

from daemon.model.event import Event


class Awaited(IntEnum):
    """What a row's event may still want from its readers."""

    NOTHING = 0
    ANSWER = 1
    ACKNOWLEDGEMENT = 2
    """Or an answer, which is one."""

    @classmethod
    def by(cls, event: Event) -> "Awaited":
        if event.is_cancelled:
            return cls.NOTHING
        if event.wants_acknowledgement and event.acknowledged_at is None:
            return cls.ACKNOWLEDGEMENT
        return cls.ANSWER if event.question else cls.NOTHING


class InboxRow(NamedTuple):
    """One item of an inbox. Its event is kept for as long as a row points to it."""

    id: int
    event_id: int
    created_at: float
    read_at: float | None
    open: bool
    archived: bool
    is_awaited: bool
    """It has yet to be acknowledged or answered."""


class InboxFilter(NamedTuple):
    tenant: str
    recipient: str
    terms: tuple[str, ...] = ()
    type: str | None = None
    unread: bool | None = None
    needs_action: bool | None = None
    archived: bool = False

    @property
    def may_scan(self) -> bool:
        """Whether finding one page may take a pass over all their rows."""
        is_sparse = self.unread is not None or self.needs_action is False
        return bool(self.terms or self.type) or is_sparse


class InboxState(NamedTuple):
    """What a live page follows."""

    unread: int = 0
    revision: int = 0
    """It rises when an item changes or goes."""


class InboxCounts(NamedTuple):
    """Of the items that are not archived."""

    unread: int = 0
    open: int = 0
