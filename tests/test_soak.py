"""A short soak, and proof that its tracker would notice what it is there to notice."""

import pytest

from benchmarks.soak.run import Plan, soak
from benchmarks.soak.scenario import ON_CALL, Event, Kind
from benchmarks.soak.tracker import LATE_REPEATS, Arrival, Expected, Tracker


@pytest.mark.slow
async def test_one_node_loses_nothing_under_every_fault(tmp_path):
    plan = Plan(events=1500, kills=3, steady_events=1500, rate=400, minutes=4)
    result = await soak(plan, tmp_path)
    assert result.tracker.problems == []
    assert len(result.tracker.accepted) >= 3000
    assert result.faults.keys() >= {"SIGKILL", "SIGTERM", "full disks", "clock jumps"}
    assert result.tracker.coverage.keys() >= {"debounced digests", "storm digests", "escalations"}


@pytest.mark.slow
async def test_three_nodes_lose_nothing_when_killed_frozen_and_without_their_database(tmp_path):
    plan = Plan(nodes=3, events=200, kills=1, steady_events=150, rate=50, minutes=5)
    result = await soak(plan, tmp_path)
    assert result.tracker.problems == []
    assert len(result.tracker.accepted) >= 350
    assert result.faults.keys() >= {"SIGKILL", "frozen nodes", "PostgreSQL restarts"}


def tracker_of(*kinds, subject=""):
    tracker = Tracker()
    for number, kind in enumerate(kinds):
        tracker.events[number], tracker.accepted[number] = Event(number, kind, 7, subject), "id"
    return tracker


def test_the_tracker_reports_each_delivery_that_did_not_come():
    tracker = tracker_of(Kind.CHAT, Kind.ESCALATED, Kind.PAGE)
    tracker.record(Arrival("tg", 7, (1,)))
    tracker.record(Arrival("mail", 7, (2,)))
    assert tracker.lost() == [Expected(0, "tg", 7), Expected(1, "mail", ON_CALL)]


def test_of_debounced_events_about_one_subject_the_last_is_expected():
    tracker = tracker_of(Kind.DEBOUNCED, Kind.DEBOUNCED, subject="doc")
    tracker.record(Arrival("mail", 7, (0,)))
    assert tracker.lost() == [Expected(1, "mail", 7)]


def test_the_tracker_notices_disorder_repeats_and_surplus():
    tracker = tracker_of(Kind.CHAT, Kind.CHAT, Kind.MAIL, Kind.ACKNOWLEDGED)
    for number in (1, 0, 0):
        tracker.record(Arrival("tg", 7, (number,)))
    for message_id in "ab":
        tracker.record(Arrival("mail", 7, (2,), message_id=message_id))
    tracker.record(Arrival("mail", ON_CALL, (3,)))
    disorder, new_id, surplus = tracker.problems
    assert disorder == "out of order for p7: 0 after 1"
    assert new_id.startswith("a repeat came under a new id")
    assert surplus.endswith("was not meant for mail of p2")
    assert (tracker.duplicates, tracker.coverage[LATE_REPEATS]) == ({"tg": 1, "mail": 1}, 1)
