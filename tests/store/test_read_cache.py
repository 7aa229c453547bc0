"""What the writing connection remembers is never older than its tables."""

import re
import sqlite3
from contextlib import closing, suppress

import pytest

from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.store import open_sqlite
from daemon.store.read_cache import CACHED_TABLES, ReadCache, may_write_cached_table
from daemon.store.recipients import Profile


@pytest.fixture
async def store(tmp_path):
    async with open_sqlite(tmp_path / "tidings.db", Clock(), Bus()) as store:
        await store.write(naming("Ana"))
        yield store


def naming(name):
    return lambda tx: tx.recipients.save_profiles("t", {"ana": Profile({"name": name})})


def person(tx):
    return tx.cached("ana", lambda: tx.recipients.get("t", "ana"))


async def test_it_lasts_across_commits_until_one_of_its_tables_changes(store):
    first = await store.write(person)
    await store.write(lambda tx: tx.installation.count("other"))
    assert await store.write(person) is first
    await store.write(naming("Anna"))
    assert (await store.write(person)).name == "Anna"


async def test_what_was_read_from_work_that_is_undone_is_forgotten(store):
    def undone(tx):
        naming("Nobody")(tx)
        raise ValueError(person(tx).name)

    with pytest.raises(ValueError, match="Nobody"):
        await store.write(undone)
    assert (await store.write(person)).name == "Ana"


async def test_what_was_read_before_a_commit_that_fails_is_forgotten(store):
    def outage(tx):
        naming("Nobody")(tx), person(tx)
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL
        raise error

    with suppress(Exception):
        await store.write(outage)
    assert store.trouble
    assert (await store.write(person)).name == "Ana"


async def test_an_edit_by_another_program_is_seen(store, tmp_path):
    await store.write(person)
    with closing(sqlite3.connect(tmp_path / "tidings.db")) as other:
        other.executescript("DELETE FROM recipients")
    assert await store.write(person) is None


async def test_what_has_read_another_table_is_not_kept(store):
    def counters(tx):
        return tx.cached("counters", tx.installation.counters)

    assert await store.write(counters) == {}
    await store.write(lambda tx: tx.installation.count("n"))
    assert await store.write(counters) == {"n": 1}


async def test_no_trigger_writes_to_its_tables(store):
    schema = store._connection.execute("SELECT type, name, sql FROM sqlite_schema").fetchall()
    assert {name for kind, name, _ in schema if kind == "table"} >= CACHED_TABLES
    bodies = [re.split(r"\bBEGIN\b", sql)[1] for kind, _, sql in schema if kind == "trigger"]
    assert bodies
    assert [body for body in bodies if may_write_cached_table(body)] == []


def test_its_size_is_bounded():
    cache = ReadCache()

    def load(size):
        cache.note_read("SELECT profile FROM recipients", [("x" * size,)])
        return object()

    for size, count in ((10, 20_000), (10_000, 500)):
        kept = [cache.get((size, n), lambda size=size: load(size)) for n in range(count)]
        assert cache.get((size, count - 1), object) is kept[-1]
        assert len(cache._entries) * (size + 500) < 1.1 * 2**20
        cache.clear()
    assert cache.get("large", lambda: load(50_000)) is not cache.get("large", object)
