"""Health tells the truth: of failing and spinning workers, of other loops, and of damage."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from daemon.channels import Channel
from daemon.model.errors import CannotStart, Unavailable
from daemon.ops.retention import RetentionWorker
from daemon.routing.releaser import Releaser
from tests.support.people import DAY, run_with_people
from tests.support.scripted import Scripted, scripted
from tests.support.site import eventually

PAGE = 4096


async def reports(daemon):
    """The status of /healthz, the troubles, and the workers that the metrics call failing."""
    lines = (await daemon.http.get("/metrics")).text.splitlines()
    failing = [line for line in lines if line.startswith("tidings_worker_failing{")]
    return (
        (await daemon.http.get("/healthz")).status_code,
        (await daemon.get("/v1/status"))["troubles"],
        [line.split('"')[1] for line in failing if line.endswith("1.0")],
    )


async def test_a_failing_worker_backs_off_shows_and_recovers(site, monkeypatch):
    steps = []
    async with run_with_people(site) as daemon:
        with monkeypatch.context() as patch:
            patch.setattr(Releaser, "_work", lambda *_: steps.append(1) or 1 / 0)
            event = await daemon.send("Hi", to="ana", send_at=daemon.clock.now() + 1)
            for _ in range(7):
                await daemon.advance(1)
            assert len(steps) == 4, "at once, and after 1, 2 and 4 seconds"
            trouble = (
                "the worker for held deliveries is failing: ZeroDivisionError: division by zero"
            )
            assert await reports(daemon) == (503, [trouble], ["held deliveries"])
            assert "ZeroDivision" not in (await daemon.http.get("/healthz")).text
        await daemon.advance(8)
        assert await reports(daemon) == (200, [], [])
        assert await daemon.fate(event, channel="mail") == ("sent", "accepted")


@pytest.mark.sqlite_only
async def test_a_spinning_worker_is_slowed_down_and_shows(site, monkeypatch):
    async def spin(worker):
        return 0

    monkeypatch.setattr(RetentionWorker, "step", spin)
    async with site.run() as daemon:
        status, [trouble], _ = await reports(daemon)
    assert (status, "spinning" in trouble) == (503, True)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("loop", ["config", "channel"])
async def test_any_other_loop_survives_and_shows(site, monkeypatch, loop):
    runs = []

    async def fail_twice(*_):
        runs.append(1)
        await asyncio.sleep(3600 if len(runs) > 2 else 0)
        raise RuntimeError("broken")

    monkeypatch.setattr("daemon.supervision.FIRST_PAUSE", 0.01)
    monkeypatch.setattr("daemon.supervision._PROVEN_SECONDS", 3600)
    if loop == "config":
        monkeypatch.setattr("daemon.ops.reloader.Reloader.watch", fail_twice)
    else:
        monkeypatch.setattr(Scripted, "run", fail_twice, raising=False)
        assert Scripted.run is not Channel.run
    async with site.run(channels={"out": scripted()}) as daemon:
        await eventually(lambda: len(runs) == 3)
        status, [trouble], [name] = await reports(daemon)
        assert (status, trouble) == (503, f"{name} is failing: RuntimeError: broken")
        assert loop in name
        monkeypatch.setattr("daemon.supervision._PROVEN_SECONDS", 0)
        assert await reports(daemon) == (200, [], [])


@pytest.mark.sqlite_only
async def test_the_loops_lag_is_exported(site):
    async def lag():
        text = (await daemon.http.get("/metrics")).text
        return float(text.partition("\ntidings_event_loop_lag_seconds ")[2].split()[0])

    async def has_seen_it():
        return await lag() >= 0.2

    async with site.run() as daemon:
        time.sleep(0.3)
        await eventually(has_seen_it)


async def test_time_in_which_nothing_could_be_written_expires_nothing(site, monkeypatch):
    async def refuse(group):
        raise Unavailable("the disk is full")

    async with run_with_people(site) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        event = await daemon.send("Hi", to="ana", channels=["mail"])
        site.execute("DELETE FROM pauses")
        with monkeypatch.context() as patch:
            patch.setattr(daemon.services.store, "_commit", refuse)
            assert (await daemon.http.post("/v1/events", json={"title": "a"})).status_code == 503
            await daemon.advance(6 * DAY)
        await daemon.advance(1)
        assert await daemon.fate(event) == ("sent", "accepted")


async def with_a_backlog(site):
    async with run_with_people(site) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        await daemon.post("/v1/events/batch", [{"body": "x" * 500, "to": "ana"}] * 100)
    return site.state_dir / "tidings.db"


def zero_a_page(path, which):
    with closing(sqlite3.connect(path)) as database:
        [(root,)] = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'events'")
        [(count,)] = database.execute("PRAGMA page_count")
    with path.open("r+b") as file:
        file.seek(PAGE * ({"events": root, "last": count, "first": 1}[which] - 1))
        file.write(bytes(PAGE))


@pytest.mark.sqlite_only
@pytest.mark.parametrize("which", ["events", "last", "first", "all"])
async def test_a_damaged_database_is_refused_untouched_with_advice(site, which):
    path = await with_a_backlog(site)
    path.write_bytes(b"") if which == "all" else zero_a_page(path, which)
    before = path.read_bytes()
    with pytest.raises(CannotStart, match=r"is damaged.*`tidings restore --force` with the latest"):
        async with site.run():
            pass
    assert path.read_bytes() == before


@pytest.mark.sqlite_only
@pytest.mark.parametrize("found_by", ["the check", "a backup", "sending"])
async def test_damage_that_is_found_later_gives_a_steady_503(site, monkeypatch, found_by):
    path = await with_a_backlog(site)
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(b"x" * 500, PAGE * 90) // PAGE * PAGE)
        file.write(bytes(PAGE))
    monkeypatch.setattr("daemon.store.sqlite_file._CHECKED_AT_START", 0)
    if found_by != "the check":
        monkeypatch.setattr("daemon.app.check_daily", lambda _: asyncio.sleep(0))
    async with site.run() as daemon:
        if found_by == "a backup":
            assert (await daemon.http.post("/v1/backup")).status_code == 503
        elif found_by == "sending":
            site.execute("DELETE FROM pauses")
            await daemon.advance(1)
        await eventually(lambda: daemon.services.store.damage)
        for _ in range(2):
            assert (await daemon.http.post("/v1/events", json={"title": "a"})).status_code == 503
            health = await daemon.http.get("/healthz")
            assert (health.status_code, "tidings backup" in health.text) == (503, True)
        assert "the database is damaged" in (await daemon.get("/v1/status"))["troubles"][0]


@pytest.mark.sqlite_only
async def test_reloads_that_wait_for_the_same_one_are_merged(site, monkeypatch):
    async with site.run() as daemon:
        reloader, loads = daemon.services.reloader, []
        load = reloader._load
        monkeypatch.setattr(reloader, "_load", lambda *given: loads.append(1) or load(*given))
        await asyncio.gather(*(reloader.reload() for _ in range(10)))
    assert len(loads) <= 2


@pytest.mark.sqlite_only
async def test_the_log_of_a_deleted_database_does_not_spoil_the_new_one(site):
    path, log = site.state_dir / "tidings.db", site.state_dir / "tidings.db-wal"
    async with site.run() as daemon:
        await daemon.send("Old", to=[])
        left_by_a_crash = log.read_bytes()
    path.unlink()
    log.write_bytes(left_by_a_crash)
    async with site.run() as daemon:
        assert (await daemon.get("/v1/events"))["items"] == []
