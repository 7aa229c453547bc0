"""Paging and counts over random histories, on real SQLite."""

import sqlite3
from contextlib import closing, contextmanager
from importlib.resources import files

from hypothesis import given
from hypothesis import strategies as st

from daemon.inbox.listing import read_page
from daemon.inbox.subjects import delete_subject, update_subject
from daemon.model.event import Event, Subject
from daemon.model.recipient import Recipient
from daemon.store import Transaction
from daemon.store.sqlite import SqliteSql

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
    tx.inbox.add(event, names, at, actionable=actionable)
    return event.id


TIMES = st.lists(st.integers(0, 3).map(lambda n: NOW + n / 1000), max_size=25)


@given(TIMES, st.lists(TIMES, max_size=5), st.integers(1, 7))
def test_paging_has_no_gap_or_repeat_with_equal_times_while_rows_arrive(times, arrivals, limit):
    with transaction() as tx:
        expected = [event for _, event in sorted(((t, arrive(tx, t)) for t in times), reverse=True)]
        seen, cursor = [], None
        while True:
            page = read_page(tx, Recipient(TENANT, "ana"), cursor, limit)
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
    st.tuples(st.just("read"), NAME, st.integers(0, 5)),
    st.tuples(st.just("change"), SUBJECT, CHANGE),
    st.tuples(st.just("delete"), SUBJECT),
    st.tuples(st.sampled_from(["read all", "erase", "prune"]), NAME),
)


def take(tx, step):
    match step:
        case "arrive", *how:
            arrive(tx, NOW, *how)
        case "read", name, index:
            for row in tx.inbox.page(TENANT, name, None, 100)[index : index + 1]:
                tx.inbox.mark_read(TENANT, name, row.id, NOW)
        case "change", subject, change:
            update_subject(tx, TENANT, subject, change)
        case "delete", subject:
            delete_subject(tx, TENANT, subject)
        case "read all", name:
            tx.inbox.mark_many_read(TENANT, name, tx.inbox.unread(TENANT, name), NOW)
            assert tx.inbox.counts(TENANT, name).unread == 0
        case "erase", name:
            tx.erasure.delete_person(TENANT, name, ())
        case "prune", _:
            tx.pruning.read_inbox_rows(NOW + 1, 100)


@given(st.lists(STEP, min_size=15, max_size=50))
def test_the_counts_always_equal_a_recount(steps):
    with transaction() as tx:
        for step in steps:
            take(tx, step)
            for name in NAMES:
                rows = tx.inbox.page(TENANT, name, None, 100)
                recount = sum(row.read_at is None for row in rows), sum(row.open for row in rows)
                assert tx.inbox.counts(TENANT, name) == recount
