"""How one part of the daemon learns what another has committed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import structlog

from daemon.model.clock import Signal
from daemon.model.delivery import Attempt, Reason

log = structlog.get_logger()

Topic = tuple[str, ...]
"""Names something that has changed. It carries no data: whoever is woken reads the store."""

HOLDS: Topic = ("holds",)
EXPANSIONS: Topic = ("expansions",)
ESCALATIONS: Topic = ("escalations",)
TYPES: Topic = ("types",)
FALLBACKS: Topic = ("fallbacks",)
NOTICES: Topic = ("notices",)
INBOX_TEXTS: Topic = ("inbox texts",)
INBOX_REVISIONS: Topic = ("inbox revisions",)
SEARCH_INDEX: Topic = ("search index",)
DEADLINES: Topic = ("deadlines",)
CONFIG_GAPS: Topic = ("config gaps",)
QUESTIONS: Topic = ("questions",)
FEEDBACK: Topic = ("feedback",)
WIPING: Topic = ("wiping",)


def queue_topic(channel: str) -> Topic:
    return ("queue", channel)


def inbox_topic(tenant: str, recipient: str) -> Topic:
    return ("inbox", tenant, recipient)


def question_topic(question_id: int) -> Topic:
    return ("question", str(question_id))


class AttemptEnded(NamedTuple):
    channel: str
    attempt: Attempt
    since_queued: float


class BreakerMoved(NamedTuple):
    channel: str
    service: str
    opened: bool
    detail: str


class DeadLettered(NamedTuple):
    channel: str
    reason: Reason
    letters: int


class AddressSwitchedOff(NamedTuple):
    channel: str
    address: str
    detail: str


class AddressDenied(NamedTuple):
    """The provider has denied one address `breaker.threshold` times in a row."""

    channel: str


class PushDropped(NamedTuple):
    channel: str
    reason: Reason


class ReloadEnded(NamedTuple):
    problems: tuple[str, ...]


WayIn = Literal["api", "compat", "smtp", "console"]


class TokenRefused(NamedTuple):
    way: WayIn
    client: str
    """The address that it came from."""


Report = (
    AttemptEnded
    | BreakerMoved
    | DeadLettered
    | AddressSwitchedOff
    | AddressDenied
    | PushDropped
    | ReloadEnded
    | TokenRefused
)
"""Something on this node that logs, metrics and the daemon's own events tell of."""


class Bus:
    """Delivers wake-ups and reports. Only wake-ups reach the other nodes of a shared database."""

    def __init__(self) -> None:
        self._signals: dict[Topic, set[Signal]] = {}
        self._listeners: list[Callable[[Report], None]] = []

    def publish(self, topics: Iterable[Topic]) -> None:
        for topic in topics:
            for signal in self._signals.get(topic, ()):
                signal.wake()

    def publish_all(self) -> None:
        self.publish(self._signals)

    @contextmanager
    def subscribe(self, topic: Topic, signal: Signal) -> Iterator[None]:
        signals = self._signals.setdefault(topic, set())
        signals.add(signal)
        try:
            yield
        finally:
            signals.remove(signal)
            if not signals:
                del self._signals[topic]

    def listen(self, listener: Callable[[Report], None]) -> None:
        self._listeners.append(listener)

    def report(self, report: Report) -> None:
        for listener in self._listeners:
            try:
                listener(report)
            except Exception:
                log.exception("a listener has failed")
