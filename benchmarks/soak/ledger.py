"""Holds what was accepted against what arrived."""

from collections import Counter, defaultdict
from typing import NamedTuple

from benchmarks.soak.scenario import IN_ORDER, Event, Kind


class Arrival(NamedTuple):
    channel: str
    person: int
    numbers: tuple[int, ...]
    """The events that it names."""
    unnamed: int = 0
    """A long digest ends in "and 12 more"."""
    message_id: str = ""
    was_cut: bool = False
    """The sender never got the whole answer."""


class Owed(NamedTuple):
    number: int
    channel: str
    person: int


class Ledger:
    def __init__(self) -> None:
        self.events: dict[int, Event] = {}
        """By number, from before the first try at publishing: it may arrive ahead of its 202."""
        self.accepted: dict[int, str] = {}
        """The id that each number was accepted under."""
        self.messages: Counter[str] = Counter()
        self.duplicates: Counter[str] = Counter()
        self.cut_lines: Counter[str] = Counter()
        self.seen: Counter[str] = Counter()
        """How often each feature showed itself, so that a pass is known to have covered it."""
        self.problems: list[str] = []
        self._arrived: dict[Owed, Arrival] = {}
        self._unnamed: Counter[tuple[str, int]] = Counter()
        self._latest_in_chat: dict[int, int] = {}

    def enter(self, arrival: Arrival) -> None:
        self.messages[arrival.channel] += 1
        self.cut_lines[arrival.channel] += arrival.was_cut
        if not arrival.numbers or not all(number in self.events for number in arrival.numbers):
            self.problems.append(f"nobody sent this: {arrival}")
            return
        debts = [self._debt(number, arrival) for number in arrival.numbers]
        earlier = next(filter(None, map(self._arrived.get, debts)), None)
        if earlier:
            self._enter_duplicate(arrival, earlier)
        else:
            self._unnamed[arrival.channel, arrival.person] += arrival.unnamed
            self._note_features(arrival)
        self._check_order(arrival, is_repeat=earlier is not None)
        self._arrived.update(dict.fromkeys(debts, arrival))

    def lost(self) -> list[Owed]:
        """What is owed and has not come. Of debounced events about one subject, the last is."""
        last_about = {event.subject: event.number for event in self.events.values()}
        missing: defaultdict[tuple[str, int], list[Owed]] = defaultdict(list)
        for number in self.accepted:
            event = self.events[number]
            if not event.subject or last_about[event.subject] == number:
                for place in event.destinations():
                    if (debt := Owed(number, *place)) not in self._arrived:
                        missing[place].append(debt)
        lost: list[Owed] = []
        for place, debts in missing.items():
            bundled = [debt for debt in debts if self.events[debt.number].kind in _BUNDLED]
            lost += set(debts).difference(bundled[: self._unnamed[place]])
        return sorted(lost)

    def _debt(self, number: int, arrival: Arrival) -> Owed:
        event = self.events[number]
        fell_back = event.kind is Kind.PAGE and arrival.channel == "mail"
        debt = Owed(number, "pager" if fell_back else arrival.channel, arrival.person)
        if debt[1:] not in event.destinations():
            self.problems.append(f"{event} was not meant for {debt.channel} of p{debt.person}")
        return debt

    def _enter_duplicate(self, arrival: Arrival, earlier: Arrival) -> None:
        # The channel whose outcome was unknown is to blame, also if the repeat came by fallback.
        self.duplicates[earlier.channel] += 1
        if arrival[:3] == earlier[:3] and arrival.message_id != earlier.message_id:
            self.problems.append(f"a repeat came under a new id: {earlier}, then {arrival}")

    def _note_features(self, arrival: Arrival) -> None:
        kind = self.events[arrival.numbers[0]].kind
        if len(arrival.numbers) > 1:
            self.seen[f"{kind} digests"] += 1
        elif arrival.channel == "mail" and kind in (Kind.PAGE, Kind.ESCALATED):
            self.seen["fallbacks" if kind is Kind.PAGE else "escalations"] += 1

    def _check_order(self, arrival: Arrival, *, is_repeat: bool) -> None:
        number = arrival.numbers[0]
        if arrival.channel != "tg" or self.events[number].kind not in IN_ORDER:
            return
        latest = self._latest_in_chat.get(arrival.person, number)
        self._latest_in_chat[arrival.person] = max(number, latest)
        if number < latest and is_repeat:
            self.seen[LATE_REPEATS] += 1
        elif number < latest:
            self.problems.append(f"out of order for p{arrival.person}: {number} after {latest}")


LATE_REPEATS = "repeats behind a later message"
_BUNDLED = {Kind.DEBOUNCED, Kind.QUIET, Kind.STORM}
