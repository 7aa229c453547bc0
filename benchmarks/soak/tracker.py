"""Compares the accepted events with the messages that arrived."""

from collections import Counter
from typing import NamedTuple

from benchmarks.soak.scenario import IN_ORDER, Event, Kind


class Arrival(NamedTuple):
    channel: str
    person: int
    numbers: tuple[int, ...]
    """The numbers of the events that it lists."""
    message_id: str = ""
    was_disconnected: bool = False
    """Whether the connection was dropped before the daemon had the whole reply."""


class Expected(NamedTuple):
    number: int
    channel: str
    person: int


class Tracker:
    def __init__(self) -> None:
        self.events: dict[int, Event] = {}
        """Events by number. Each is added before publishing, as it may arrive before its 202."""
        self.accepted: dict[int, str] = {}
        """The id that each number was accepted under."""
        self.messages: Counter[str] = Counter()
        self.duplicates: Counter[str] = Counter()
        self.disconnects: Counter[str] = Counter()
        self.coverage: Counter[str] = Counter()
        """How often each feature was exercised, to show what a passing run covered."""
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
        self._check_order(arrival, is_repeat=earlier is not None)
        self._arrived.update(dict.fromkeys(deliveries, arrival))

    def lost(self) -> list[Expected]:
        """Return the expected deliveries that have not arrived.

        Of debounced events about one subject, only the last is expected.
        """
        last_about = {event.subject: event.number for event in self.events.values()}
        expected = (
            Expected(event.number, *destination)
            for event in map(self.events.__getitem__, self.accepted)
            if not event.subject or last_about[event.subject] == event.number
            for destination in event.destinations()
        )
        return sorted(each for each in expected if each not in self._arrived)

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
        elif arrival.channel == "mail" and kind in (Kind.PAGE, Kind.ESCALATED):
            self.coverage["fallbacks" if kind is Kind.PAGE else "escalations"] += 1

    def _check_order(self, arrival: Arrival, *, is_repeat: bool) -> None:
        number = arrival.numbers[0]
        if arrival.channel != "tg" or self.events[number].kind not in IN_ORDER:
            return
        latest = self._latest_in_chat.get(arrival.person, number)
        self._latest_in_chat[arrival.person] = max(number, latest)
        if number < latest and is_repeat:
            self.coverage[LATE_REPEATS] += 1
        elif number < latest:
            self.problems.append(f"out of order for p{arrival.person}: {number} after {latest}")


LATE_REPEATS = "repeats behind a later message"
