"""Paging and counts over random histories, on real SQLite."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from daemon.inbox.listing import read_page
from daemon.inbox.marking import mark_all_read
from daemon.inbox.subjects import delete_subject, update_subject
from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.model.event import Event, Subject
from daemon.model.inbox import InboxFilter
from daemon.model.recipient import Recipient
from daemon.store import Transaction, open_sqlite
from daemon.store.inbox import NewItems
from daemon.store.sqlite_connection import SqliteSql

TENANT = "default"
NAMES = ("ana", "bob")
NOW = 1_800_000_000.1


class Counter:
    last = 0

    def take(self, count=1):
        self.last += count
        return self.last - count + 1


@contextmanager
def transaction():
    with closing(sqlite3.connect(":memory:")) as connection:
        for script in sorted((files("daemon.store") / "migrations").iterdir(), key=str):
            connection.executescript(script.read_text("utf-8"))
        yield Transaction(SqliteSql(connection, Counter()))


def arrive(tx, at, names=NAMES, subject=None, actionable=False):
    event = Event(id=tx.new_id(), created_at=at, subject=subject)
    tx.events.add(event)
    tx.inbox.add([NewItems(event, names, actionable)], at)
    return event.id


TIMES = st.lists(st.integers(0, 3).map(lambda n: NOW + n / 1000), max_size=25)


@given(TIMES, st.lists(TIMES, max_size=5), st.integers(1, 7))
def test_paging_has_no_gap_or_repeat_with_equal_times_while_rows_arrive(times, arrivals, limit):
    with transaction() as tx:
        expected = [event for _, event in sorted(((t, arrive(tx, t)) for t in times), reverse=True)]
        seen, cursor = [], None
        while True:
            page = read_page(tx, InboxFilter(TENANT, "ana"), cursor, limit, 0)
            seen += [event.id for _, event in page.rows]
            if not (cursor := page.next_cursor):
                break
            for at in arrivals.pop() if arrivals else ():
                arrive(tx, at)
        assert len(seen) == len(set(seen))
        assert [event for event in seen if event in expected] == expected


NAME = st.sampled_from(NAMES)
SUBJECT = st.sampled_from([Subject("post", "1"), Subject("post", "2")])
CHANGE = st.fixed_dictionaries(
    {}, optional={"hidden": st.booleans(), "visible_to": st.lists(NAME), "resolved": st.booleans()}
)
STEP = st.one_of(
    st.tuples(st.just("arrive"), st.lists(NAME, min_size=1, unique=True), SUBJECT, st.booleans()),
    st.tuples(st.sampled_from(["read", "unread", "archive", "unarchive"]), NAME, st.integers(0, 5)),
    st.tuples(st.just("change"), SUBJECT, CHANGE),
    st.tuples(st.just("delete"), SUBJECT),
    st.tuples(st.sampled_from(["read all", "erase", "prune"]), NAME),
)


async def take(store, step):
    match step:
        case "arrive", *how:
            await store.write(lambda tx: arrive(tx, NOW, *how))
        case "read" | "unread" | "archive" | "unarchive" as action, name, index:
            await store.write(lambda tx: change_one(tx, action, name, index))
        case "change", subject, change:
            await update_subject(store, TENANT, subject, change)
        case "delete", subject:
            await delete_subject(store, TENANT, subject)
        case "read all", name:
            await mark_all_read(store, Recipient(TENANT, name), NOW)
            assert await store.read(lambda tx: tx.inbox.counts(TENANT, name).unread) == 0
        case "erase", name:
            await store.write(lambda tx: erase(tx, name))
        case "prune", _:
            await store.write(lambda tx: tx.pruning.read_inbox_rows(NOW + 1, 100))


def change_one(tx, action, name, index):
    rows = tx.inbox_pages.page(
        InboxFilter(TENANT, name, archived=action == "unarchive"), None, 9, 0
    )
    change = tx.inbox.mark if action.endswith("read") else tx.inbox.archive
    value = None if action.startswith("un") else int(NOW)
    change(TENANT, name, [row.id for row in rows[index : index + 1]], value)


def erase(tx, name):
    if events := tx.erasure.events_reaching(TENANT, name):
        tx.erasure.delete_from_events(TENANT, name, events)
    tx.erasure.delete_person(TENANT, name, ())


def check_counts(tx):
    for name in NAMES:
        rows = tx.inbox_pages.page(InboxFilter(TENANT, name), None, 100, 0)
        recount = sum(row.read_at is None for row in rows), sum(row.open for row in rows)
        assert tx.inbox.counts(TENANT, name) == recount


@given(st.lists(STEP, min_size=15, max_size=50))
def test_the_counts_always_equal_a_recount(steps):
    async def run(path):
        async with open_sqlite(path, Clock(), Bus()) as store:
            for step in steps:
                await take(store, step)
                await store.read(check_counts)

    # So that a change takes several transactions.
    with (
        patch("daemon.inbox.subjects._STEP", 2),
        patch("daemon.inbox.marking._STEP", 2),
        TemporaryDirectory() as folder,
    ):
        asyncio.run(run(Path(folder) / "tidings.db"))
