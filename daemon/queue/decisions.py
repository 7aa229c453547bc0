"""A delivery as the rules of eligibility see it, and what they can decide on it."""

from typing import NamedTuple

from daemon.channels.instance import ChannelInstance
from daemon.model.delivery import Delivery, Hold, Reason, Status
from daemon.model.event import Event
from daemon.model.recipient import Recipient

# What a channel has let in, it sends, even if it would not take it today.
ADMITTED = (Status.QUEUED, Status.MERGED, Status.DEAD, Status.DROPPED)


class Candidate(NamedTuple):
    """A delivery with all that the rules read. A digest is asked about member by member."""

    delivery: Delivery
    event: Event
    person: Recipient | None
    instance: ChannelInstance | None
    """`None` for the inbox, and for a channel that is not loaded."""


class Send(NamedTuple):
    candidate: Candidate
    address: str
    endpoint: str
    """What the channel is given: a device's subscription, or where the address has moved to."""


class Wait(NamedTuple):
    candidate: Candidate
    address: str | None
    reason: Reason
    hold: Hold


class Refuse(NamedTuple):
    candidate: Candidate
    address: str | None
    reason: Reason
    detail: str = ""


Decision = Send | Wait | Refuse
