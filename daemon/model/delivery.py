"""A delivery: one message to one address on one channel, and what has become of it."""

from dataclasses import dataclass, field, fields
from enum import IntEnum, StrEnum
from operator import attrgetter
from typing import NamedTuple

INBOX = "inbox"
"""The id of the built-in channel. It has no queue: a row is written in place of a send."""
DEVICE_PREFIX = "device:"
"""A push subscription is a secret, so a delivery's address only names it."""
SMALL_AUDIENCE = 100
"""Up to this many people have their deliveries by the request's reply, and go before more."""
_ATTEMPTS_KEPT = 50


class Status(StrEnum):
    """Where a delivery is in its life. Only `daemon.queue.lifecycle` changes it."""

    NEW = "new"
    """Never stored: a draft that has been planned and not yet admitted."""
    HELD = "held"
    QUEUED = "queued"
    SENDING = "sending"
    SENT = "sent"
    DEAD = "dead"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    DROPPED = "dropped"
    MERGED = "merged"
    """Only in the store: part of a digest. History shows the digest's status in its place."""

    @property
    def is_pending(self) -> bool:
        return self in (Status.HELD, Status.QUEUED, Status.SENDING)

    @property
    def is_dead_letter(self) -> bool:
        """Whether it can be replayed, until it is purged."""
        return self in (Status.DEAD, Status.DROPPED)


class Reason(StrEnum):
    """Why a delivery has its status: a code for programs, and `words` for people."""

    words: str

    def __new__(cls, code: str, words: str = "") -> "Reason":
        reason = str.__new__(cls, code)
        reason._value_, reason.words = code, words
        return reason

    @classmethod
    def words_of(cls, code: str) -> str:
        """Return the words of a stored code, which may be one that this release does not know."""
        return next((reason.words for reason in cls if reason == code), code)

    ACCEPTED = "accepted", "the provider accepted it"
    STORED = "stored", "it is in the inbox"
    DIGEST_PRUNED = "digest_pruned", "it left in a digest whose record is gone"

    SCHEDULE = "schedule", "it waits for its time"
    DEBOUNCE = "debounce", "it waits to see whether more happens"
    QUIET_HOURS = "quiet_hours", "it waits for the end of the recipient's quiet hours"
    DAILY_DIGEST = "daily_digest", "it waits for the recipient's daily digest"
    PAUSED = "paused", "it waits for the end of the recipient's pause"
    STORM = "storm", "its route's throttle is used up, so it waits for the digest"
    GATHERING = "gathering", "it waits a moment for other alerts"

    REJECTED = "rejected", "the provider refused this message"
    BOUNCED = "bounced", "the relay accepted it, and then reported that it did not arrive"
    ADDRESS_GONE = "address_gone", "the address no longer exists"
    EXHAUSTED = "exhausted", "every attempt failed (retry.attempts), or kept crashing the daemon"
    EXPIRED = "expired", "it could not be sent in time (expire_after)"
    EVICTED = "evicted", "the channel's queue was full (queue_limit)"
    CHANNEL_REMOVED = "channel_removed", "the channel was removed or disabled"
    CONFIG_GAP = "config_gap", "the config lacked its channel, route or recipient for a while"
    UNRENDERABLE = "unrenderable", "its payload does not fit its type"
    TEMPLATE_ERROR = "template_error", "its template failed three times"
    INTERNAL_ERROR = "internal_error", "the daemon failed on it; the detail and the log say how"

    REQUESTED = "requested", "it was cancelled through the API"
    REPLACED = "replaced", "a later event replaced it"
    RESOLVED = "resolved", "its alert resolved before it went out"
    WITHDRAWN = "withdrawn", "a later event cancelled it"
    FELL_BACK = "fell_back", "its channel was failing, so it went over the fallback"
    ACKNOWLEDGED = "acknowledged", "the event was acknowledged before this step went out"

    FILTER = "filter", "its priority is below the channel's min_priority"
    CHANNEL_DISABLED = "channel_disabled", "the channel is disabled"
    PREFERENCE = "preference", "the recipient has turned it off"
    NO_ADDRESS = "no_address", "there is no address for this channel"
    INVALID_ADDRESS = "invalid_address", "the channel cannot use the address"
    ADDRESS_OFF = "address_off", "the address was switched off"
    SHARED_ADDRESS = "shared_address", "the same address gets it for someone else"
    DUPLICATE = "duplicate", "another channel of its type sends it to the same address"
    STANDBY = "standby", "this channel sends only when another one fails, or when it is named"
    UNKNOWN_RECIPIENT = "unknown_recipient", "there is no such recipient or group"
    INACTIVE = "inactive", "the recipient is not active"
    ACTOR = "actor", "the recipient did it themselves"
    LEFT_AUDIENCE = "left_audience", "the recipient left the group while it waited"
    ALREADY_READ = "already_read", "the recipient has read it in their inbox"
    ALREADY_USED = "already_used", "the event has already used this channel for them"
    SUPPRESSED = "suppressed", "the recipient never heard of what it cancels or resolves"
    MUTED = "muted", "it was muted"
    SENSITIVE = "sensitive", "a sensitive event is not kept in the inbox"
    WIPED = "wiped", "it was sensitive, and its content has been wiped"
    NOT_EDITABLE = "not_editable", "only its text has changed, and that cannot be shown silently"

    QUEUE_FULL = "queue_full", "the push queue was full (queue_limit)"
    WORKER_GONE = "worker_gone", "the push worker was not running"
    """Only in history that storage format 1 wrote."""


LeftOut = tuple[tuple[str, Reason], ...]
"""Channels that were considered for a person, each with why it has no delivery."""


class PastReplay(NamedTuple):
    """How a delivery had died, and who had it queued again."""

    died_at: float
    reason: str
    detail: str
    at: float
    by: str


class Tone(IntEnum):
    """How much notice an update asks of its reader."""

    SILENT = 0
    """It is shown only by editing the earlier message."""
    NOTICEABLE = 1
    """It edits the earlier message where it can, and is a new one elsewhere."""
    WAKING = 2


class Attempt(NamedTuple):
    """One line of a delivery's attempt log."""

    at: float
    seconds: float
    outcome: str
    """An `OutcomeKind`, or one of those below."""
    detail: str = ""
    hint: str = ""

    @property
    def in_words(self) -> str:
        return f"{self.detail} ({self.hint})" if self.hint else self.detail


INTERRUPTED = "interrupted"
TEMPLATE_ERROR = "template_error"
BOUNCED = "bounced"
DELAYED = "delayed"


class Lane(IntEnum):
    """Which of a channel's deliveries go first. `daemon.queue.selection` starves none of them."""

    IMMEDIATE = -1
    ORDINARY = 0
    BULK = 1
    """Part of a large audience."""


@dataclass(slots=True)
class Delivery:
    id: int
    tenant: str
    event_id: int
    """For a digest, the newest of its events."""
    channel: str
    recipient: str = ""
    """Empty for one of the channel's own addresses."""
    address: str | None = None
    status: Status = Status.NEW
    reason: Reason | None = None
    detail: str = ""
    step: int = 0
    """Of the event's escalation."""
    is_digest: bool = False
    via: tuple[str, ...] = ()
    """The groups through which the recipient was reached; empty if they were named."""
    subject: str | None = None
    digest_id: int | None = None
    """The digest that this delivery is part of."""
    may_have_arrived: bool = False
    """Some of it has arrived or may have, whatever the status says."""
    progress: str | None = None
    attempts: list[Attempt] = field(default_factory=list)
    finished_at: float | None = None
    fallback_from: str | None = None
    """The channel in whose place it goes."""
    time_left: float | None = None
    """What remained of its lifetime when it last left the queue without ending."""
    moved_from: str | None = None
    """The channel that first admitted it, if the operator has moved it from there."""
    language: str | None = None
    text_id: str | None = None
    provider_id: str | None = None
    """These three are of what went out. `OWN_TEXT` or a `SentText` has the words."""
    thread: int | None = None
    tone: Tone | None = None
    """`None` for a message of its own, which wakes like any other."""
    held_until: float | None = None
    """Not stored with it: whoever shows a held delivery takes this from its hold."""
    left_out: LeftOut = ()
    """Of a draft: the channels that get none for its person. Only history reads it back."""

    def log_attempt(self, attempt: Attempt) -> None:
        """Add to a bounded log, which keeps the first: that says how the trouble began."""
        first, later = self.attempts[:1], self.attempts[1:]
        self.attempts = [*first, *later[2 - _ATTEMPTS_KEPT :], attempt]

    def copy(self) -> "Delivery":
        """Return a shallow copy, several times faster than `dataclasses.replace` does."""
        return Delivery(*_values_of(self))


_values_of = attrgetter(*(each.name for each in fields(Delivery)))


OWN_TEXT = ""
"""The id of a sent text that is word for word the event's own, and so is not stored again."""
PENDING_TEXT = "pending"
"""Stands for the id of an inbox row's text until that has been rendered."""


class SentText(NamedTuple):
    """A title and body as they went out, stored once for all of an event's deliveries."""

    id: str
    title: str
    link: str | None
    body: str | None
    """`None` if it is the event's own."""
    actors: tuple[str, ...] = ()
    """Those whom it names. It is erased with any of them."""


class Hold(NamedTuple):
    """When a held delivery leaves, by the wall clock, and with which others."""

    release_at: float
    latest: float
    """No restart of the wait goes beyond this."""
    digest_key: str | None = None
    """Held deliveries to one address with the same key leave as one digest."""
    grace: float = 0.0
    """How long past `release_at` it may wait for the rest of its digest."""
    bulk: bool = False
    """It is part of a large audience."""
    urgency: int = 0
    """The rank of its event's priority. The most urgent leave first."""


def device_id(address: str | None) -> int | None:
    """Return the id of the device that an address names, or `None` if it names none."""
    number = (address or "").removeprefix(DEVICE_PREFIX)
    return int(number) if number != address and number.isdecimal() and len(number) < 18 else None
