"""The work of a search or filter does not grow with the tables, on either store."""

import asyncio
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from benchmarks.messages import message
from benchmarks.stored_rows import DAYS, RARE_TYPE, RARE_WORD, copy_as_mixed_history
from daemon.model.clock import Clock
from daemon.model.inbox import InboxFilter
from daemon.ops.state_dir import DATABASE
from daemon.store.history import Addressee, EventFilter
from daemon.store.ids import Ids
from daemon.store.postgresql.connection import PostgresSql, connection_settings
from daemon.store.postgresql.import_sqlite import move_installation
from daemon.store.sqlite_connection import SqliteSql
from daemon.store.transaction import Transaction
from daemon.store.trigrams import trigrams_on
from tests.support.scripted import scripted
from tests.support.site import Site

pytestmark = pytest.mark.slow

SIZES = (3000, 12_000)
PERSON = "p000000"


def inbox(**given):
    wanted = InboxFilter("default", PERSON, **given)
    return lambda tx: tx.inbox_pages.page(wanted, None, 6, time.time())


def history(**given):
    return lambda tx: tx.history.events(EventFilter(**given), None, 6)


def text(given):
    return Addressee(given, may_be_address=True)


# Each with how many it finds.
READS = {
    "inbox, no match": (inbox(terms=("echec",)), 0),
    "inbox, two letters": (inbox(terms=("qx",)), 0),
    "inbox, a common and a short word": (inbox(terms=("parcel", "zi")), 1),
    "inbox, a rare word": (inbox(terms=(RARE_WORD.lower(),)), 1),
    "inbox, a common word": (inbox(terms=("parcel",)), 6),
    "inbox, a rare type": (inbox(type=RARE_TYPE), 1),
    "inbox, a rare prefix": (inbox(type="customs.*"), 1),
    "inbox, read": (inbox(unread=False), 6),
    "history, no match": (history(text=text("echec")), 0),
    "history, a rare word": (history(text=text(RARE_WORD), tenant="default"), 1),
    "history, a common word": (history(text=text("parcel")), 6),
    "history, a rare type": (history(type=RARE_TYPE), 1),
    "history, a stranger": (history(recipient=text("who@example.org")), 0),
    "history, a channel": (history(channel="absent"), 0),
    "history, a status": (history(status="cancelled"), 0),
    "history, long ago": (history(until=time.time() - (DAYS + 1) * 86400), 0),
    "history, from tomorrow": (history(since=time.time() + 86400), 0),
    "an empty queue's age": (lambda tx: [*filter(None, [tx.queue.oldest_queued_at("other")])], 0),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    async def publish_one(site):
        async with site.run(channels={"mail": scripted()}) as daemon:
            await daemon.put(f"/v1/recipients/{PERSON}", {"addresses": {"mail": "a@x"}})
            await daemon.post("/v1/channels/mail/pause")
            await daemon.send(message(0).title, body=message(0).body, to=PERSON)

    def fill(size):
        asyncio.run(publish_one(site := Site(tmp_path_factory.mktemp("growth"))))
        copy_as_mixed_history(site.state_dir / DATABASE, size, 1)
        return site.state_dir / DATABASE

    return [fill(size) for size in SIZES]


def enter_all(sql):
    tx = Transaction(sql)
    while tx.lookup.lag(1):
        tx.lookup.enter_changes()
        tx.lookup.enter_new()
        while tx.lookup.merge():
            pass


def work_of_reads(sql, work_so_far):
    tx, work = Transaction(sql), {}
    for name, (read, matches) in READS.items():
        before = work_so_far()
        assert len(read(tx)) == matches, name
        work[name] = work_so_far() - before
    return work


def grown(few, many):
    return {name: (few[name], many[name]) for name in READS if many[name] > 2 * few[name]}


def test_the_steps_of_sqlite_do_not_grow(files):
    def steps(path):
        counted = []
        with closing(sqlite3.connect(path)) as connection:
            enter_all(sql := SqliteSql(connection, Ids(Clock(), 0)))
            connection.set_progress_handler(lambda: counted.append(None), 20)
            return work_of_reads(sql, counted.__len__)

    assert grown(*map(steps, files)) == {}


def test_the_rows_that_postgresql_reads_do_not_grow(files, postgres):
    query = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relnamespace = CAST(current_schema() AS regnamespace)"""

    def rows(path):
        move_installation(path, url := postgres.new_url(), lambda done, total: None)
        with closing(PostgresSql(connection_settings(url), Ids(Clock(), 0), "node", 30)) as sql:
            sql.begin("BEGIN; SELECT 1")
            enter_all(sql)
            without_statistics = work_of_reads(sql, lambda: int(sql.value(query)))
            sql.run("ANALYZE lookup_events, lookup_deliveries, lookup_periods, lookup_cursor")
            return without_statistics, work_of_reads(sql, lambda: int(sql.value(query)))

    assert list(map(grown, *map(rows, files))) == [{}, {}]


def test_the_index_stops_growing_while_events_come_and_go(files, tmp_path, monkeypatch):
    monkeypatch.setattr("daemon.store.trigrams._LEAST_REMOVED", 0)
    oldest = "id IN (SELECT id FROM events ORDER BY id LIMIT 500)"
    sizes = []
    with closing(sqlite3.connect(shutil.copy(files[0], tmp_path))) as connection:
        sql = SqliteSql(connection, Ids(Clock(), 0))
        for _ in range(36):
            enter_all(sql)
            sizes.append(sql.value("SELECT sum(length(block)) FROM lookup_trigrams_data"))
            sql.run(f"""INSERT INTO events (tenant, publisher, created_at, document, words)
                SELECT tenant, publisher, created_at, document, words FROM events WHERE {oldest}""")
            sql.run(f"DELETE FROM events WHERE {oldest}")
    assert max(sizes) < 3 * min(sizes)


def test_the_index_outlasts_thousands_of_merges(files, tmp_path):
    with closing(sqlite3.connect(shutil.copy(files[0], tmp_path))) as connection:
        sql = SqliteSql(connection, Ids(Clock(), 0))
        sql.run("DELETE FROM deliveries")
        sql.run("DELETE FROM events WHERE id > 40")
        for number in range(3000):
            sql.run("UPDATE events SET words = ? WHERE id = 4", f"word{number}")
            sql.run("UPDATE lookup_cursor SET merged = -10000")
            enter_all(sql)
        assert trigrams_on(sql).events_with(["word2999"], 100) == [4]
