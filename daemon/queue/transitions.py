"""The table of a delivery's transitions, and the values with which one is asked for.

`lifecycle.py` carries them out.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from daemon.model.delivery import Attempt, Delivery, Hold, Reason, Status
from daemon.model.event import Event
from daemon.store.claims import Retry
from daemon.store.queue import EnqueueOptions


class Cause(StrEnum):
    """Why a delivery changes its status. The values label the diagram in the manual."""

    QUEUE = "due"
    STORE = "due, for the inbox"
    HOLD = "must wait"
    MERGE = "due with others"
    REFUSE = "refused"
    OVERFLOW = "no room"
    DROP = "no room for a push"
    GIVE_UP = "given up"
    READDRESS = "new address or channel"
    CANCEL = "withdrawn"
    CLAIM = "claimed"
    ACCEPT = "accepted"
    RETRY = "to be retried"
    FAIL = "failed for good"
    PASS = "could not be shown silently"
    ABORT = "failed after it was withdrawn"
    REPLAY = "replayed"
    REFUSE_REPLAY = "replay refused"
    TAKE_OVER = "shared address freed"
    BREAK = "the daemon failed on it"
    REPLAY_TO_INBOX = "replayed, for the inbox"
    RESTORE = "config or address put back"
    BOUNCE = "bounced"


class Transition(NamedTuple):
    sources: tuple[Status, ...]
    target: Status


_UNSENT = (Status.NEW, Status.HELD, Status.QUEUED, Status.MERGED)
_NOT_YET_QUEUED = (Status.NEW, Status.HELD)
_DEAD_LETTER = (Status.DEAD, Status.DROPPED)

TRANSITIONS: dict[Cause, Transition] = {
    Cause.QUEUE: Transition(_NOT_YET_QUEUED, Status.QUEUED),
    Cause.STORE: Transition(_NOT_YET_QUEUED, Status.SENT),
    Cause.HOLD: Transition(_UNSENT, Status.HELD),
    Cause.MERGE: Transition((Status.HELD,), Status.MERGED),
    Cause.REFUSE: Transition(_UNSENT, Status.SKIPPED),
    Cause.OVERFLOW: Transition(_NOT_YET_QUEUED, Status.DEAD),
    Cause.DROP: Transition(_NOT_YET_QUEUED, Status.DROPPED),
    Cause.GIVE_UP: Transition((Status.HELD, Status.QUEUED), Status.DEAD),
    Cause.READDRESS: Transition((Status.QUEUED,), Status.QUEUED),
    Cause.CANCEL: Transition(_UNSENT, Status.CANCELLED),
    Cause.CLAIM: Transition((Status.QUEUED,), Status.SENDING),
    Cause.ACCEPT: Transition((Status.SENDING,), Status.SENT),
    Cause.RETRY: Transition((Status.SENDING,), Status.QUEUED),
    Cause.FAIL: Transition((Status.SENDING,), Status.DEAD),
    Cause.PASS: Transition((Status.SENDING,), Status.SKIPPED),
    Cause.ABORT: Transition((Status.SENDING,), Status.CANCELLED),
    Cause.REPLAY: Transition(_DEAD_LETTER, Status.QUEUED),
    Cause.REFUSE_REPLAY: Transition(_DEAD_LETTER, Status.SKIPPED),
    Cause.TAKE_OVER: Transition((Status.SKIPPED,), Status.HELD),
    Cause.BREAK: Transition(_UNSENT, Status.DEAD),
    Cause.REPLAY_TO_INBOX: Transition((Status.DEAD,), Status.HELD),
    Cause.RESTORE: Transition((Status.NEW, Status.SKIPPED), Status.DEAD),
    Cause.BOUNCE: Transition((Status.SENT,), Status.DEAD),
}


class Placement(NamedTuple):
    """Where in the queues a delivery goes."""

    options: EnqueueOptions
    service: str


@dataclass(eq=False, slots=True)
class InboxItem:
    """What an event's inbox rows have in common."""

    event: Event
    actionable: bool


class Attempted(NamedTuple):
    """How a claim ended."""

    token: int
    attempt: Attempt | None
    retry: Retry


class Change(NamedTuple):
    """A transition that is asked for."""

    delivery: Delivery
    cause: Cause
    reason: Reason | None = None
    detail: str | None = None
    """`None` keeps what it has, which may be its last error."""
    address: str | None = None
    """`None` keeps what it has."""
    params: Hold | Placement | InboxItem | Attempted | Delivery | None = None
    """What the new status needs. For `MERGE` that is the digest."""
    channel: str | None = None
    """The channel that it moves to, where it has no other address than `address`."""
