"""A short soak, and proof that its ledger would notice what it is there to notice."""

import pytest

from benchmarks.soak.ledger import LATE_REPEATS, Arrival, Ledger, Owed
from benchmarks.soak.run import Plan, soak
from benchmarks.soak.scenario import ON_CALL, Event, Kind


@pytest.mark.slow
async def test_one_node_loses_nothing_under_every_fault(tmp_path):
    plan = Plan(events=1500, kills=3, gentle_events=1500, rate=400, minutes=4)
    result = await soak(plan, tmp_path)
    assert result.ledger.problems == []
    assert len(result.ledger.accepted) >= 3000
    assert result.faults.keys() >= {"SIGKILL", "SIGTERM", "full disks", "clock jumps"}
    assert result.ledger.seen.keys() >= {"debounced digests", "storm digests", "escalations"}


@pytest.mark.slow
async def test_three_nodes_lose_nothing_when_killed_frozen_and_without_their_database(tmp_path):
    plan = Plan(nodes=3, events=200, kills=1, gentle_events=150, rate=50, minutes=5)
    result = await soak(plan, tmp_path)
    assert result.ledger.problems == []
    assert len(result.ledger.accepted) >= 350
    assert result.faults.keys() >= {"SIGKILL", "frozen nodes", "PostgreSQL restarts"}


def ledger_of(*kinds, subject=""):
    ledger = Ledger()
    for number, kind in enumerate(kinds):
        ledger.events[number], ledger.accepted[number] = Event(number, kind, 7, subject), "id"
    return ledger


def test_the_ledger_misses_each_delivery_that_did_not_come():
    ledger = ledger_of(Kind.CHAT, Kind.ESCALATED, Kind.PAGE)
    ledger.enter(Arrival("tg", 7, (1,)))
    ledger.enter(Arrival("mail", 7, (2,)))
    assert ledger.lost() == [Owed(0, "tg", 7), Owed(1, "mail", ON_CALL)]


def test_a_digests_unnamed_rest_covers_only_so_many_and_only_what_is_bundled():
    ledger = ledger_of(Kind.CHAT, Kind.STORM, Kind.STORM, Kind.STORM)
    for _ in range(2):
        ledger.enter(Arrival("tg", 7, (1,), unnamed=1))
    assert ledger.lost() == [Owed(0, "tg", 7), Owed(3, "tg", 7)]


def test_of_debounced_events_about_one_subject_the_last_is_owed():
    ledger = ledger_of(Kind.DEBOUNCED, Kind.DEBOUNCED, subject="doc")
    ledger.enter(Arrival("mail", 7, (0,)))
    assert ledger.lost() == [Owed(1, "mail", 7)]


def test_the_ledger_notices_disorder_repeats_and_surplus():
    ledger = ledger_of(Kind.CHAT, Kind.CHAT, Kind.MAIL, Kind.ACKNOWLEDGED)
    for number in (1, 0, 0):
        ledger.enter(Arrival("tg", 7, (number,)))
    for message_id in "ab":
        ledger.enter(Arrival("mail", 7, (2,), message_id=message_id))
    ledger.enter(Arrival("mail", ON_CALL, (3,)))
    disorder, new_id, surplus = ledger.problems
    assert disorder == "out of order for p7: 0 after 1"
    assert new_id.startswith("a repeat came under a new id")
    assert surplus.endswith("was not meant for mail of p2")
    assert (ledger.duplicates, ledger.seen[LATE_REPEATS]) == ({"tg": 1, "mail": 1}, 1)
