"""The store itself: shared commits, failures, and the schema's versions."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.model.errors import CannotStart
from daemon.store import open_sqlite, schema
from daemon.store.sqlite_file import connect_writer


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tidings.db"


def opened(path):
    return open_sqlite(path, Clock(), Bus())


def counting(name, error=None):
    def work(tx):
        tx.installation.count(name)
        if error:
            raise error

    return work


def counters(tx):
    return tx.installation.counters()


def with_scripts(monkeypatch, *more):
    scripts = [*schema.migration_scripts(), *more]
    monkeypatch.setattr("daemon.store.sqlite_file.migration_scripts", lambda: scripts)


async def test_concurrent_writes_share_synced_commits(path):
    statements = []
    async with opened(path) as store:
        assert store._connection.execute("PRAGMA synchronous").fetchone() == (2,)
        store._connection.set_trace_callback(statements.append)
        await asyncio.gather(*(store.write(counting("n")) for _ in range(100)))
        assert await store.read(counters) == {"n": 100}
    assert statements.count("COMMIT") == 1
    assert path.stat().st_mode & 0o777 == 0o600


async def test_work_that_fails_is_undone_and_spares_the_rest_of_its_commit(path):
    async with opened(path) as store:
        works = [counting("a"), counting("b", ValueError()), counting("c")]
        results = await asyncio.gather(*map(store.write, works), return_exceptions=True)
        assert isinstance(results[1], ValueError)
        assert await store.read(counters) == {"a": 1, "c": 1}


async def test_cancelling_the_caller_leaves_no_half_transaction(path):
    async with opened(path) as store:
        caller = asyncio.create_task(store.write(counting("a")))
        await asyncio.sleep(0)
        caller.cancel()
        await store.write(counting("b"))
        assert await store.read(counters) == {"a": 1, "b": 1}


async def test_a_lock_held_by_another_program_is_waited_for_off_the_loop(path):
    async with opened(path) as store:
        with closing(sqlite3.connect(path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            writing = asyncio.create_task(store.write(counting("a")))
            assert await store.read(counters) == {}
            other.execute("COMMIT")
        await writing
        assert await store.read(counters) == {"a": 1}


async def test_a_later_release_migrates_and_keeps_what_is_stored(path, monkeypatch):
    async with opened(path) as store:
        await store.write(counting("old"))
    with_scripts(monkeypatch, "UPDATE counters SET value = value + 10;")
    for _ in range(2):
        async with opened(path) as store:
            assert await store.read(counters) == {"old": 11}


async def test_a_migration_that_fails_leaves_the_old_release_able_to_run(path, monkeypatch):
    async with opened(path) as store:
        await store.write(counting("old"))
    with monkeypatch.context() as later:
        with_scripts(later, "DELETE FROM counters;", "NOT SQL;")
        with pytest.raises(CannotStart, match="syntax error"):
            await opened(path).__aenter__()
    async with opened(path) as store:
        assert await store.read(counters) == {"old": 1}


async def test_a_database_from_a_newer_release_is_refused_untouched(path, monkeypatch):
    with monkeypatch.context() as later:
        with_scripts(later, "CREATE TABLE future (x);")
        async with opened(path):
            pass
    before = path.read_bytes()
    with pytest.raises(CannotStart, match="newer release"):
        await opened(path).__aenter__()
    assert path.read_bytes() == before


async def test_someone_elses_file_is_refused_untouched(path):
    path.write_bytes(b"not a database at all" * 100)
    with pytest.raises(CannotStart, match="not a database"):
        await opened(path).__aenter__()
    assert path.read_bytes() == b"not a database at all" * 100


def test_a_sqlite_that_is_too_old_is_refused_by_its_version(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr("sqlite3.sqlite_version", "3.34.1")
    with pytest.raises(CannotStart, match=r"SQLite 3\.34\.1, and Tidings needs 3\.35"):
        connect_writer(tmp_path / "tidings.db")
    assert list(tmp_path.iterdir()) == []
