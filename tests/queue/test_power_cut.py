"""A power cut undoes what was never synced: it may repeat a few messages, and loses nothing."""

import asyncio
import os
import shutil
from collections import Counter

import pytest

from daemon.ops.state_dir import DATABASE
from daemon.store.sqlite_syncing import MOST_UNSYNCED_COMMITS
from tests.support.people import opt_out, run_with_people
from tests.support.scripted import scripted
from tests.support.site import Site, eventually

pytestmark = pytest.mark.sqlite_only

CONCURRENCY = 2
CHANNELS = {"mail": scripted(concurrency=CONCURRENCY)}


class Disk:
    """Notes how much of the write-ahead log has been synced, by a commit or by itself."""

    def __init__(self, site, daemon, monkeypatch):
        self.site, self.log = site, site.state_dir / f"{DATABASE}-wal"
        self.synced = self.log.stat().st_size
        store, inode = daemon.services.store, self.log.stat().st_ino
        commit, fsync, connection = store._commit_changes, os.fsync, store._connection
        connection.execute("PRAGMA wal_autocheckpoint = 0")  # So the log only grows.

        async def noting_commit():
            is_full = connection.execute("PRAGMA synchronous").fetchone() == (2,)
            before = self.log.stat().st_size
            await commit()
            if is_full and self.log.stat().st_size > before:
                self.synced = self.log.stat().st_size

        def noting_fsync(descriptor):
            before = os.fstat(descriptor)
            fsync(descriptor)
            if before.st_ino == inode:
                self.synced = max(self.synced, before.st_size)

        monkeypatch.setattr(store, "_commit_changes", noting_commit)
        monkeypatch.setattr(os, "fsync", noting_fsync)

    @property
    def unsynced(self):
        return self.log.stat().st_size - self.synced

    def after_a_power_cut(self, name):
        """Another site, with the least that the disk could hold now."""
        site = Site(self.site.folder / name)
        site.state_dir.mkdir(mode=0o700)
        # Reading the database in this process would drop the daemon's locks, which nothing needs.
        shutil.copy(self.site.state_dir / DATABASE, site.state_dir)
        (site.state_dir / self.log.name).write_bytes(self.log.read_bytes()[: self.synced])
        return site


@pytest.fixture
def mail(providers):
    return providers["mail"]


@pytest.fixture
def without_the_timer(monkeypatch):
    monkeypatch.setattr("daemon.store.sqlite_syncing.UNSYNCED_SECONDS", 3600)


async def backlog(daemon, mail, count):
    mail.hanging = True
    events = [{"title": f"n{number}", "to": "ana"} for number in range(count)]
    await daemon.post("/v1/events/batch", events)
    await daemon.settle()
    return [event["title"] for event in events]


@pytest.mark.usefixtures("without_the_timer")
async def test_whenever_it_comes_all_arrives_and_few_arrive_twice(site, mail, monkeypatch):
    cuts = []
    async with run_with_people(site, channels=CHANNELS) as daemon:
        disk = Disk(site, daemon, monkeypatch)
        titles = await backlog(daemon, mail, 60)
        for step in range(24):
            for _ in range(CONCURRENCY):
                mail.release()
            await daemon.settle()
            if step % 5 == 3:
                cuts.append((disk.after_a_power_cut(f"cut{step}"), mail.titles))
        mail.release_all()
    repeats = []
    for after, sent_before in cuts:
        mail.sent.clear()
        async with after.run(channels=CHANNELS) as daemon:
            await daemon.advance(10)
        arrivals = Counter([*sent_before, *mail.titles])
        assert arrivals.keys() == set(titles)
        repeats.append(arrivals.total() - len(titles))
    assert 0 < max(repeats) <= MOST_UNSYNCED_COMMITS * CONCURRENCY


@pytest.mark.usefixtures("without_the_timer")
async def test_what_a_caller_was_told_is_done_is_still_done(site, mail, monkeypatch):
    async with run_with_people(site, "ana", "ben", channels=CHANNELS) as daemon:
        disk = Disk(site, daemon, monkeypatch)

        async def survives(query):
            return disk.after_a_power_cut(f"cut{len(list(site.folder.iterdir()))}").query(query)

        await daemon.send("first", to="ana")
        assert disk.unsynced
        event = await daemon.publish("second", to="ana")
        assert await survives(f"SELECT 1 FROM events WHERE id = {event}")

        await daemon.settle()
        assert disk.unsynced
        handed_out = {(int(each["id"]),) for each in (await daemon.get("/v1/feedback"))["items"]}
        await daemon.send("third", to="ana")
        # This commit would wait for the disk, but changes no byte.
        await daemon.services.store.write(lambda tx: tx.recipients.choose("default", "ben", {}))
        assert disk.unsynced
        handed_out |= {(int(each["id"]),) for each in (await daemon.get("/v1/feedback"))["items"]}
        assert set(await survives("SELECT id FROM feedback")) == handed_out

        await daemon.send("fourth", to="ana")
        await opt_out(daemon, "ana")
        assert await survives("SELECT 1 FROM recipients WHERE id = 'ana' AND chosen != '{}'")


async def test_outcomes_reach_the_disk_soon_though_nothing_follows(site, mail, monkeypatch):
    async with run_with_people(site, channels=CHANNELS) as daemon:
        disk = Disk(site, daemon, monkeypatch)
        await daemon.send("only", to="ana", channels="mail")
        await asyncio.wait_for(eventually(lambda: not disk.unsynced), 10)
        assert disk.after_a_power_cut("cut").query("SELECT status FROM deliveries") == [("sent",)]


@pytest.mark.usefixtures("without_the_timer")
async def test_whoever_may_have_had_an_alert_still_hears_that_it_has_resolved(
    site, mail, monkeypatch
):
    async with run_with_people(site, channels=CHANNELS) as daemon:
        disk = Disk(site, daemon, monkeypatch)
        await daemon.send("Disk full", to="ana", channels="mail", alert={"key": "disk"})
        after = disk.after_a_power_cut("cut")
    after.execute("INSERT INTO pauses VALUES ('mail', 0, 0)")
    async with after.run(channels=CHANNELS) as daemon:
        resolved = await daemon.send(alert={"key": "disk", "status": "resolved"})
        assert await daemon.fate(resolved, channel="mail") == ("queued", None)
