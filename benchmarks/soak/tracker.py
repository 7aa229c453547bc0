"""Compares the accepted events with the messages that arrived."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.soak.scenario import IN_ORDER, Event, Kind, digest_moment

LATE_REPEATS = "repeats behind a later message"
_FEATURES_BY_MAIL = {
    Kind.PAGE: "fallbacks",
    Kind.ESCALATED: "escalations",
    Kind.FILE: "mails with files",
    Kind.FIRING: "firings told",
    Kind.BRIEF: "firings told",
    Kind.RAISED: "firings told again",
    Kind.RESOLVED: "resolves told",
}


class Arrival(NamedTuple):
    channel: str
    person: int
    numbers: tuple[int, ...]
    """The numbers of the events that it lists."""
    message_id: str = ""
    was_disconnected: bool = False
    """Whether the connection was dropped before the daemon had the whole reply."""
    files: tuple[str, ...] = ()
    """The hash of each attachment."""


class Expected(NamedTuple):
    number: int
    channel: str
    person: int


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Tracker:
    def __init__(self) -> None:
        self.events: dict[int, Event] = {}
        """Events by number. Each is added before publishing, as it may arrive before its 202."""
        self.accepted: dict[int, str] = {}
        """The id that each number was accepted under."""
        self.answers: dict[int, str] = {}
        """By the number of its question, each answer that the daemon has acknowledged."""
        self.began = time.time()
        self.furthest_jump = 0.0
        """The most seconds that any node's clock has been set ahead."""
        self.on_arrival: Callable[[Event], None] = lambda _: None
        """Called for each event of a message that is not a repeat."""
        self.messages: Counter[str] = Counter()
        self.duplicates: Counter[str] = Counter()
        self.disconnects: Counter[str] = Counter()
        self.coverage: Counter[str] = Counter()
        """How often each feature was exercised, to show what a passing run covered."""
        self.out_of_order = 0
        self.problems: list[str] = []
        self._arrived: dict[Expected, Arrival] = {}
        self._latest_in_chat: dict[int, int] = {}

    def record(self, arrival: Arrival) -> None:
        self.messages[arrival.channel] += 1
        self.disconnects[arrival.channel] += arrival.was_disconnected
        if not arrival.numbers or not all(number in self.events for number in arrival.numbers):
            self.problems.append(f"nobody sent this: {arrival}")
            return
        deliveries = [self._expected_delivery(number, arrival) for number in arrival.numbers]
        earlier = next(filter(None, map(self._arrived.get, deliveries)), None)
        if earlier:
            self._record_duplicate(arrival, earlier)
        else:
            self._count_features(arrival)
            for number in arrival.numbers:
                self.on_arrival(self.events[number])
        self._check_files(arrival)
        self._check_digest_time(arrival)
        self._check_order(arrival, is_repeat=earlier is not None)
        self._arrived.update(dict.fromkeys(deliveries, arrival))

    def lost(self) -> list[Expected]:
        """Return the expected deliveries that have not arrived.

        Of debounced events about one subject, only the last is expected. A brief alert need not
        be told, but if it was, so must its end.
        """
        last_about = {event.subject: event.number for event in self.events.values()}
        expected = (
            Expected(event.number, *destination)
            for event in map(self.events.__getitem__, self.accepted)
            if (not event.subject or last_about[event.subject] == event.number)
            and self._must_be_told(event)
            for destination in event.destinations()
        )
        return sorted(each for each in expected if each not in self._arrived)

    def _must_be_told(self, event: Event) -> bool:
        if event.firing is not None and self.events[event.firing].kind is Kind.BRIEF:
            return Expected(event.firing, "mail", event.person) in self._arrived
        return event.kind is not Kind.BRIEF

    def _expected_delivery(self, number: int, arrival: Arrival) -> Expected:
        event = self.events[number]
        fell_back = event.kind is Kind.PAGE and arrival.channel == "mail"
        expected = Expected(number, "pager" if fell_back else arrival.channel, arrival.person)
        if expected[1:] not in event.destinations():
            self.problems.append(
                f"{event} was not meant for {expected.channel} of p{expected.person}"
            )
        return expected

    def _record_duplicate(self, arrival: Arrival, earlier: Arrival) -> None:
        # It counts for the channel whose outcome was unknown, even if it came by fallback.
        self.duplicates[earlier.channel] += 1
        if arrival[:3] == earlier[:3] and arrival.message_id != earlier.message_id:
            self.problems.append(f"a repeat came under a new id: {earlier}, then {arrival}")

    def _count_features(self, arrival: Arrival) -> None:
        kind = self.events[arrival.numbers[0]].kind
        if len(arrival.numbers) > 1:
            self.coverage[f"{kind} digests"] += 1
        elif arrival.channel == "mail" and kind in _FEATURES_BY_MAIL:
            self.coverage[_FEATURES_BY_MAIL[kind]] += 1

    def _check_files(self, arrival: Arrival) -> None:
        event = self.events[arrival.numbers[0]]
        if arrival.files != tuple(map(hash_of, event.files())):
            self.problems.append(f"{event} came with other files: {arrival.files}")

    def _check_digest_time(self, arrival: Arrival) -> None:
        event = self.events[arrival.numbers[0]]
        if event.kind is Kind.DAILY and (
            time.time() + self.furthest_jump < digest_moment(event.person, self.began)
        ):
            self.problems.append(f"{event} did not wait for its daily digest")

    def _check_order(self, arrival: Arrival, *, is_repeat: bool) -> None:
        number = arrival.numbers[0]
        if arrival.channel != "tg" or self.events[number].kind not in IN_ORDER:
            return
        latest = self._latest_in_chat.get(arrival.person, number)
        self._latest_in_chat[arrival.person] = max(number, latest)
        if number < latest and is_repeat:
            self.coverage[LATE_REPEATS] += 1
        elif number < latest:
            self.out_of_order += 1
            self.problems.append(f"out of order for p{arrival.person}: {number} after {latest}")
