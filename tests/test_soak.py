"""A short soak, and proof that its checks would notice what they are there to notice."""

import asyncio
from types import SimpleNamespace

import pytest

from benchmarks.soak import audit
from benchmarks.soak.database import IN_USE
from benchmarks.soak.feedback import FeedbackReader
from benchmarks.soak.flatness import growth_problems
from benchmarks.soak.folder import RunFolder, UnusableFolder
from benchmarks.soak.plan import Plan
from benchmarks.soak.report import summary
from benchmarks.soak.run import soak
from benchmarks.soak.scenario import DAILY_DIGEST_PEOPLE, DAY, ON_CALL, Event, Kind
from benchmarks.soak.tally import Tally
from benchmarks.soak.tracker import LATE_REPEATS, Arrival, Expected, Tracker, hash_of


@pytest.mark.slow
async def test_one_node_loses_nothing_under_every_fault_and_across_a_resume(tmp_path):
    plan = Plan(events=1500, kills=3, steady_events=1500, rate=400, minutes=4)
    counted = asyncio.Event()
    interrupted = asyncio.create_task(soak(plan, tmp_path, lambda _: counted.set()))
    interrupted.add_done_callback(lambda _: counted.set())
    await counted.wait()
    await asyncio.sleep(3)  # Any moment of the second part will do.
    interrupted.cancel()
    with pytest.raises(asyncio.CancelledError):
        await interrupted
    [first] = RunFolder(tmp_path).parts()

    parts = crashing, steady = await soak(plan, tmp_path)
    assert crashing == first
    assert crashing.problems == steady.problems == []
    assert min(crashing.accepted, steady.accepted) >= 1500
    assert steady.rows["events"] < 1.1 * steady.accepted
    faults, coverage = crashing.faults + steady.faults, crashing.coverage + steady.coverage
    assert faults.keys() >= {"SIGKILL", "SIGTERM", "full disks", "clock jumps"}
    assert coverage.keys() >= {"debounced digests", "storm digests", "daily digests", "escalations"}
    assert coverage.keys() >= {"resolves told", "mails with files", "answers", "feedback entries"}
    assert "| **Deliveries lost** | **0** |" in summary(parts)


@pytest.mark.slow
async def test_three_nodes_lose_nothing_when_killed_frozen_and_without_their_database(tmp_path):
    await soak(Plan(nodes=3, events=200, kills=1, steady_events=0, rate=50, minutes=5), tmp_path)
    plan = Plan(nodes=3, events=200, kills=1, steady_events=150, rate=50, minutes=5)
    crashing, steady = await soak(plan, tmp_path)
    assert crashing.problems == steady.problems == []
    assert crashing.accepted + steady.accepted >= 350
    assert crashing.faults.keys() >= {"SIGKILL", "frozen nodes", "PostgreSQL restarts"}


def test_the_parts_add_up_to_the_plan():
    plan, done = Plan(events=1001, kills=10, part_events=300, steady_events=50), []
    while part := plan.next_part(done):
        done.append(Tally(*part))
    assert [part.planned_events for part in done] == [251, 250, 250, 250, 50]
    assert [part.planned_kills for part in done] == [3, 3, 2, 2, 0]


def test_a_folder_with_other_files_or_another_run_is_refused(tmp_path):
    run = RunFolder(tmp_path / "run")
    with run.claimed(1), pytest.raises(UnusableFolder, match="another soak"), run.claimed(1):
        pass
    with pytest.raises(UnusableFolder, match="not empty"), RunFolder(tmp_path).claimed(1):
        pass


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


def test_a_daily_digest_must_wait_for_its_time_and_have_every_event():
    tracker, person = Tracker(), DAILY_DIGEST_PEOPLE[0]
    for number in range(4):
        tracker.events[number], tracker.accepted[number] = Event(number, Kind.DAILY, person), "id"
    tracker.record(Arrival("mail", person, (0,)))
    tracker.furthest_jump = DAY
    tracker.record(Arrival("mail", person, (1, 2)))
    [early] = tracker.problems
    assert early.endswith("did not wait for its daily digest")
    assert tracker.lost() == [Expected(3, "mail", person)]


@pytest.mark.parametrize(
    ("kind", "told", "lost"),
    [
        (Kind.FIRING, [], [0, 1]),
        (Kind.FIRING, [0], [1]),
        (Kind.BRIEF, [], []),
        (Kind.BRIEF, [0], [1]),
    ],
)
def test_whoever_was_told_of_an_alert_must_hear_of_its_end(kind, told, lost):
    tracker = tracker_of(kind, Kind.RESOLVED)
    tracker.events[1] = tracker.events[1]._replace(firing=0)
    for number in told:
        tracker.record(Arrival("mail", 7, (number,)))
    assert [expected.number for expected in tracker.lost()] == lost


def test_a_mail_must_have_exactly_the_files_of_its_event():
    tracker = tracker_of(Kind.FILE, Kind.FILE, Kind.FILE)
    hashes = tuple(map(hash_of, tracker.events[0].files()))
    for number, files in enumerate([hashes, hashes, ()]):
        tracker.record(Arrival("mail", 7, (number,), files=files))
    assert [problem[:14] for problem in tracker.problems] == ["Event(number=1", "Event(number=2"]


def test_a_stored_file_that_is_missing_left_over_or_without_a_row_is_noticed():
    tracker = tracker_of(Kind.FILE)
    whole = {str(n): hash_of(content) for n, content in enumerate(tracker.events[0].files())}

    def problems(contents, rows):
        database = SimpleNamespace(file_contents=lambda: contents, rows=lambda _: rows.items())
        return " ".join(audit.file_problems(database, tracker))

    assert problems(whole, whole) == ""
    assert "are missing" in problems({}, {})
    assert "are left over" in problems(whole | {"x": "y"}, whole | {"x": "y"})
    assert "do not match their rows" in problems(whole, {})


def replying(*replies):
    remaining = iter(replies)

    async def call(method, path):
        return next(remaining)

    return SimpleNamespace(call=call)


async def test_an_answer_that_was_lost_or_changed_is_noticed():
    tracker = tracker_of(*[Kind.QUESTION] * 3)
    tracker.answers = dict.fromkeys(range(3), "yes")
    found = [{"answer": answer, "by": answer and "p7"} for answer in ("yes", "no", None)]
    await audit.check_answers(replying(*found), tracker)
    assert len(tracker.problems) == 2


async def test_feedback_that_vanishes_changes_or_appears_behind_the_cursor_is_noticed():
    def page(**types):
        items = [{"id": name, "type": kind} for name, kind in types.items()]
        return {"items": items, "next_cursor": "9", "has_more": False}

    cluster = replying(page(a="read", b="read", d="read"), page(b="failed", c="read", d="read"))
    assert await FeedbackReader(cluster, 0).problems() == [
        "1 feedback entries have vanished, such as a",
        "1 feedback entries were skipped by the cursor, such as c",
        "1 feedback entries have changed, such as b",
    ]


@pytest.mark.parametrize(
    ("figures", "problem"),
    [
        (lambda n: {"rows": {"events": 1000 + n % 3 * 50}}, None),
        (lambda n: {"rows": {"events": 1000 * n}}, "rows in events: 10,000, after at most 3,000"),
        (lambda n: {"rows": {"nodes": n}}, "rows in nodes: more in each of 9 parts"),
        (lambda n: {"sizes": {IN_USE: n * 2**20}}, "bytes of database in use"),
        (lambda n: {"usage": [audit.Usage(100 + 5 * n, 40)]}, "resident megabytes"),
        (lambda n: {"usage": [audit.Usage(100, 10 * n)]}, "open files"),
    ],
)
def test_growth_from_part_to_part_is_noticed(figures, problem):
    found = growth_problems([Tally(n, 1000, accepted=1000, **figures(n)) for n in range(1, 11)])
    assert [each[: len(problem or "")] for each in found] == ([problem] if problem else [])
