import re
from contextlib import nullcontext

import pytest

from benchmarks.__main__ import run
from benchmarks.plan import Plan, Sample, Skipped
from benchmarks.results import as_markdown, at_least, at_most, compared
from benchmarks.sinks import Arrival, Sink

TINY = Plan(runs=1, scale=0.002)


async def test_candidates_alternate_and_each_gets_its_median():
    turns, values = [], {"a": [9, 1, 2], "b": [5, 6, 70]}

    def candidate(name):
        async def take_turn():
            turns.append(name)
            return Sample(values[name].pop(0))

        return take_turn

    assert await Plan(runs=3).run_interleaved(candidate("a"), candidate("b")) == [
        Sample(2),
        Sample(6),
    ]
    assert "".join(turns) == "ababab"


def test_the_table_holds_each_ratio_against_its_target():
    results = [
        compared("Rate", "/s", Sample(3000, 0.00025), "peer", Sample(1000), at_least(2.5)),
        compared("Time", " ms", Sample(40), "bare", Sample(10), at_most(3)),
        compared("Mail", "/s", Sample(500), "peer", Skipped("it is missing"), at_least(1)),
    ]
    assert as_markdown(results).splitlines()[2:] == [
        "| Rate | 3,000/s (250 µs CPU each) | peer: 1,000/s | 3.00 × | ≥ 2.5 × | met |",
        "| Time | 40 ms | bare: 10 ms | 4.00 × | ≤ 3 × | missed |",
        "| Mail | 500/s | peer: it is missing |  | ≥ 1 × | skipped |",
    ]


async def test_a_repeat_does_not_stop_the_clock(monkeypatch):
    monkeypatch.setattr("benchmarks.sinks.TIMEOUT_SECONDS", 0)
    sink = Sink(delay=0)
    sink.record(Arrival(b"ana"))
    sink.record(Arrival(b"ana"))
    with pytest.raises(RuntimeError, match="only 1 of 2 arrived"):
        await sink.wait_for(2)


@pytest.mark.slow
async def test_mail_is_measured_though_the_peers_are_missing(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name, path: None)
    postfix, alertmanager = await run(["mail"], TINY)
    assert postfix.baseline == "Postfix: postfix is not on PATH"
    assert (postfix.verdict, alertmanager.verdict) == ("skipped", "skipped")
    assert postfix.measured.split()[0].endswith("/s")


@pytest.mark.slow
async def test_the_bare_inserts_still_fit_the_schema():
    [result] = await run(["inboxes"], TINY)
    assert result.workload == "One event to 20 inboxes"
    assert result.ratio.endswith("×")


@pytest.mark.slow
@pytest.mark.parametrize("only", ["a table of", "SMTP: ", "evict and replay", "prune", "provider"])
async def test_the_stalls_can_be_measured(only):
    [result] = await run(["stalls"], TINY._replace(only=only))
    assert re.fullmatch(r"[\d,]+ ms, \d+ MB", result.measured)


@pytest.mark.slow
async def test_the_copied_rows_still_fit_the_schema():
    results = await run(["tables"], TINY)
    assert results[0].workload == "Inbox page, 2,000 deliveries to 100 people"
    assert all(result.ratio.endswith("×") for result in results)


@pytest.mark.slow
async def test_a_distant_server_is_measured_with_and_without_pipelining(monkeypatch):
    # Against itself, since a checkout may have no history.
    monkeypatch.setattr("benchmarks.measurements.distant.release", nullcontext)
    results = await run(["distant"], TINY)
    assert [each.baseline.partition(":")[0] for each in results] == ["8461e54"] * 2
