"""Fills the lookup tables, a bounded batch a call. `candidates.py` reads them.

A cursor is enough to know what is new, since ids are taken by the transaction that stores them.
"""

from bisect import bisect_right
from itertools import accumulate

from daemon.model.delivery import INBOX
from daemon.store.sql import Tables
from daemon.store.trigrams import trigrams_on

PREFIX = "lookup_"
"""Of the tables' names. All that they hold can be made again from the other tables."""
PERIOD_SECONDS = 600
KEY_LENGTH = 100
"""How much of a type or an address is entered. A trigger has the same number."""
CURSOR = "(SELECT up_to FROM lookup_cursor)"
START_AGAIN = """
    INSERT INTO lookup_trigrams (lookup_trigrams) VALUES ('delete-all');
    DELETE FROM lookup_events;
    DELETE FROM lookup_changes;
    DELETE FROM lookup_periods;
    DELETE FROM lookup_deliveries;
    UPDATE lookup_cursor SET up_to = 0, numbers = 0, removed = 0, merged = 0, merges = 0;
"""
"""The script that empties them on SQLite."""

_LONGEST_DOCUMENT = 32_000
# A batch of any one of these takes some 15 ms.
_EVENTS, _DELIVERIES, _CHARACTERS = 500, 2000, 160_000
_SLOWER_ON_POSTGRESQL = 10
# Each merge of all segments adds a level. At 2,000, SQLite 3.40 takes the index for damaged.
_MOST_MERGES = 400
_ENTRIES = f"""SELECT ? + row_number() OVER (ORDER BY id), id, substr(type, 1, {KEY_LENGTH}),
    CASE WHEN length(document) > {_LONGEST_DOCUMENT} THEN 1 ELSE 0 END FROM events"""


class Lookup(Tables):
    def lag(self, most: int) -> int:
        """Count the events that wait, or else as many deliveries as take as long, up to `most`."""
        return max(self._count_after(self._cursor(), most), self._count("lookup_changes", most))

    def newest(self) -> int:
        """Return the highest id of an event or delivery."""
        tables = ("events", "deliveries")
        return int(max(self._sql.value(f"SELECT max(id) FROM {table}") or 0 for table in tables))

    def batches_after(self, start: int, most: int) -> int:
        """Count the whole batches that have come after this id, up to `most`."""
        return self._count_after(start, most * self._share(_EVENTS)) // self._share(_EVENTS)

    def has_changes(self) -> bool:
        return bool(self._count("lookup_changes", 1))

    def enter_changes(self) -> None:
        """Forget a batch of the events that have changed or gone, and enter the former again."""
        sizes = """SELECT c.event_id, length(c.words) + length(c.document) + coalesce((
                SELECT length(words) + length(document) FROM events WHERE id = c.event_id), 0)
            FROM lookup_changes c ORDER BY c.event_id LIMIT ?"""
        if end := self._batch_end(sizes):
            trigrams_on(self._sql).remove_changed(end)
            self._add("id IN (SELECT event_id FROM lookup_changes WHERE event_id <= ?)", end)
            self._sql.run("DELETE FROM lookup_changes WHERE event_id <= ?", end)
            self._sql.run(
                """DELETE FROM lookup_periods
                   WHERE last_id < coalesce((SELECT min(id) FROM events), last_id + 1)"""
            )

    def enter_new(self) -> None:
        """Enter the next batch of events and deliveries."""
        start = self._cursor()
        if not (end := self._end_of_new(start)):
            return
        self._add("id > ? AND id <= ?", start, end)
        for statement in (
            f"""INSERT INTO lookup_deliveries
                SELECT id, channel, substr(lower(address), 1, {KEY_LENGTH}) FROM deliveries
                WHERE id > ? AND id <= ? AND channel != '{INBOX}'""",
            f"""INSERT INTO lookup_periods
                SELECT CAST(created_at AS BIGINT) / {PERIOD_SECONDS}, min(id), max(id) FROM events
                WHERE id > ? AND id <= ? GROUP BY 1
                ON CONFLICT (period) DO UPDATE SET last_id = excluded.last_id""",
        ):
            self._sql.run(statement, start, end)
        self._sql.run("UPDATE lookup_cursor SET up_to = ?", end)

    def merge(self) -> bool:
        """Do a step of the upkeep that batches call for. Returns whether there may be more."""
        if self._sql.value("SELECT merges FROM lookup_cursor") >= _MOST_MERGES:
            for statement in START_AGAIN.split(";")[:-1]:
                self._sql.run(statement)
        return trigrams_on(self._sql).merge()

    def blank_changes(self) -> None:
        """Delete the earlier texts. On SQLite their trigrams then stay until `START_AGAIN`."""
        self._sql.run("UPDATE lookup_changes SET type = NULL, words = '', document = ''")

    def _end_of_new(self, start: int) -> int | None:
        sizes = """SELECT id, length(words) + length(document) FROM events
            WHERE id > ? ORDER BY id LIMIT ?"""
        last_event = self._batch_end(sizes, start)
        if last_event == self._sql.value("SELECT max(id) FROM events"):
            last_event = None
        query = "SELECT id FROM deliveries WHERE id > ? ORDER BY id LIMIT 1 OFFSET ?"
        last_delivery = self._sql.value(query, start, self._share(_DELIVERIES))
        end: int = min(filter(None, (last_event, last_delivery)), default=self.newest())
        return end if end > start else None

    def _batch_end(self, sizes: str, *values: object) -> int | None:
        """Return the last id that fits a batch, from a query for ids and their texts' lengths."""
        rows = self._sql.rows(sizes, *values, self._share(_EVENTS))
        totals = list(accumulate(size for _, size in rows))
        return rows[max(bisect_right(totals, self._share(_CHARACTERS)) - 1, 0)][0] if rows else None

    def _share(self, amount: int) -> int:
        return amount // _SLOWER_ON_POSTGRESQL if self._sql.is_shared else amount

    def _add(self, condition: str, *values: object) -> None:
        last = self._sql.value("SELECT numbers FROM lookup_cursor")
        added = trigrams_on(self._sql).add(f"{_ENTRIES} WHERE {condition}", last, last, *values)
        self._sql.run("UPDATE lookup_cursor SET numbers = ?", last + added)

    def _cursor(self) -> int:
        return int(self._sql.value(f"SELECT {CURSOR}"))

    def _count_after(self, start: int, most: int) -> int:
        weight = _DELIVERIES // _EVENTS
        deliveries = self._count("deliveries WHERE id > ?", most * weight, start)
        return max(self._count("events WHERE id > ?", most, start), deliveries // weight)

    def _count(self, source: str, most: int, *values: object) -> int:
        query = f"SELECT count(*) FROM (SELECT 1 FROM {source} LIMIT ?) AS some_rows"
        return int(self._sql.value(query, *values, most))
