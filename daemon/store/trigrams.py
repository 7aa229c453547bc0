"""The index of the events' texts by every three characters: FTS5, or GIN on PostgreSQL."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from daemon.store.sql import Sql, Tables

_MOST_TRIGRAMS = 24
_PAGES_A_MERGE = 40
_LEAST_REMOVED = 5000
# Seeking a trigram takes as long as scanning several rows.
_ROWS_A_SEEK = 8
# The spaces at its end make every character the start of a trigram.
_TEXT = "e.words || ' ' || lower(coalesce(e.type, '') || {}) || '  '"
_TEXT_OF_ENTRY = _TEXT.format("CASE WHEN is_long = 0 THEN e.document ELSE '' END")
_COLUMNS = "number, event_id, type, is_long"


class Trigrams(Tables, ABC):
    @abstractmethod
    def add(self, entries: str, after: int, *values: object) -> int:
        """Store and index the `lookup_events` that a query gives, whose numbers follow `after`."""

    @abstractmethod
    def remove_changed(self, up_to: int) -> None:
        """Forget the earlier texts of the events in `lookup_changes`, up to this one."""

    @abstractmethod
    def merge(self) -> bool:
        """Do a step of the index's upkeep, and return whether there may be more."""

    @abstractmethod
    def events_with(self, terms: Sequence[str], most: int) -> list[int] | None:
        """Return the events that may have all these terms, or `None` if there are too many."""


class _Fts5Trigrams(Trigrams):
    def add(self, entries: str, after: int, *values: object) -> int:
        added = self._sql.run(f"INSERT INTO lookup_events {entries}", *values)
        statement = f"""INSERT INTO lookup_trigrams (rowid, text) SELECT number, {_TEXT_OF_ENTRY}
            FROM lookup_events CROSS JOIN events e ON e.id = event_id
            WHERE number > ? ORDER BY number"""
        self._sql.run(statement, after)
        return added

    def remove_changed(self, up_to: int) -> None:
        # FTS5 writes a segment each time that the numbers go down.
        statement = f"""INSERT INTO lookup_trigrams (lookup_trigrams, rowid, text)
            SELECT 'delete', number, {_TEXT.format("e.document")} FROM lookup_changes e
            WHERE event_id <= ? ORDER BY number"""
        removed = self._sql.run(statement, up_to)
        self._sql.run("UPDATE lookup_cursor SET removed = removed + ?", removed)

    def merge(self) -> bool:
        # A removed text takes room twice until the oldest segment is merged, which is seldom.
        merges_all = self._sql.run(
            """UPDATE lookup_cursor SET merged = removed, merges = merges + 1
               WHERE removed - merged > max((numbers - removed) / 2, ?)""",
            _LEAST_REMOVED,
        )
        before = self._sql.changes
        statement = "INSERT INTO lookup_trigrams (lookup_trigrams, rank) VALUES ('merge', ?)"
        self._sql.run(statement, -_PAGES_A_MERGE if merges_all else _PAGES_A_MERGE)
        return self._sql.changes - before > 1

    def events_with(self, terms: Sequence[str], most: int) -> list[int] | None:
        known = (self._starting_with(part, most // _ROWS_A_SEEK) for part in _parts(terms))
        choices = [trigrams for trigrams in known if trigrams is not None]
        if not choices:
            return None
        if not all(choices):
            return []
        match = " AND ".join(f"({' OR '.join(map(_in_double_quotes, each))})" for each in choices)
        numbers = "SELECT rowid FROM lookup_trigrams(?) LIMIT ?"
        if self._sql.value(f"SELECT count(*) FROM ({numbers})", match, most) == most:
            return None
        query = f"SELECT event_id FROM lookup_events WHERE number IN ({numbers})"
        return self._sql.column(query, match, most)

    def _starting_with(self, part: str, most: int) -> list[str] | None:
        """Return the trigrams that start with it, or `None` if there are too many."""
        if len(part) == 3:
            return [part]
        found: list[str] = []
        query, start = "SELECT term FROM lookup_trigram_list WHERE term >= ? LIMIT 1", part
        while (trigram := self._sql.value(query, start)) and trigram.startswith(part):
            if len(found) == most:
                return None
            found.append(trigram)
            start = f"{trigram}\x01"
        return found


class _GinTrigrams(Trigrams):
    def add(self, entries: str, after: int, *values: object) -> int:
        statement = f"""INSERT INTO lookup_events
            SELECT number, event_id, n.type, is_long, {_TEXT_OF_ENTRY}
            FROM ({entries}) AS n ({_COLUMNS}),
                 LATERAL (SELECT * FROM events WHERE id = event_id LIMIT 1) AS e"""
        return self._sql.run(statement, *values)

    def remove_changed(self, up_to: int) -> None:
        """Do nothing: they went with their rows in `lookup_events`."""

    def merge(self) -> bool:
        return False

    def events_with(self, terms: Sequence[str], most: int) -> list[int] | None:
        if not (parts := _parts(terms)):
            return None
        match = " & ".join(_in_single_quotes(part) + ":*" * (len(part) < 3) for part in parts)
        query = """SELECT event_id FROM lookup_events
            WHERE trigrams_of(text) @@ CAST(? AS tsquery) LIMIT ?"""
        found = self._sql.column(query, match, most)
        return found if len(found) < most else None


def trigrams_on(sql: Sql) -> Trigrams:
    return _GinTrigrams(sql) if sql.is_shared else _Fts5Trigrams(sql)


def _parts(terms: Sequence[str]) -> list[str]:
    """Return the terms' trigrams, or a spread of them, and the terms that are shorter."""
    every = (term[n : n + 3] for term in terms for n in range(max(len(term) - 2, 1)))
    parts = list(dict.fromkeys(every))
    return parts[:: len(parts) // _MOST_TRIGRAMS + 1]


def _in_double_quotes(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _in_single_quotes(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
