"""The words by which events are found, and the conditions that searches share."""

from collections.abc import Collection, Sequence

from daemon.model.bus import SEARCH_INDEX
from daemon.model.event import Event
from daemon.model.search import words_of
from daemon.store.sql import Tables, marks


class SearchIndex(Tables):
    def pending(self, limit: int) -> list[int]:
        """Return the newest events whose text has yet to be indexed."""
        query = "SELECT id FROM events WHERE is_indexed = 0 ORDER BY id DESC LIMIT ?"
        return self._sql.column(query, limit)

    def is_pending(self, event_id: int) -> bool:
        query = "SELECT 1 FROM events WHERE id = ? AND is_indexed = 0"
        return bool(self._sql.value(query, event_id))

    def readers(self, event_id: int, limit: int) -> list[str]:
        """Return some of the people who have the event in their inbox."""
        query = "SELECT recipient FROM inbox WHERE event_id = ? LIMIT ?"
        return self._sql.column(query, event_id, limit)

    def add(self, event: Event, words: str) -> None:
        """Add to an event's words, unless these name an actor who has been erased meanwhile."""
        query = "SELECT words FROM events WHERE id = ? AND (actor IS NOT NULL) = ?"
        stored = self._sql.value(query, event.id, event.actor is not None)
        if stored is not None and (merged := words_of(stored, words)) != stored:
            self._sql.run("UPDATE events SET words = ? WHERE id = ?", merged, event.id)

    def finish(self, event: Event) -> None:
        statement = "UPDATE events SET is_indexed = 1 WHERE id = ? AND (actor IS NOT NULL) = ?"
        self._sql.run(statement, event.id, event.actor is not None)

    def renew_for_rows(self, inbox_ids: Collection[int]) -> None:
        """Forget the words of these rows' events, and have them indexed as they read now."""
        statement = f"""UPDATE events SET words = '', is_indexed = 0
            WHERE id IN (SELECT event_id FROM inbox WHERE id IN {marks(inbox_ids)})"""
        if self._sql.run(statement, *inbox_ids):
            self.wake()

    def wake(self) -> None:
        self._sql.announce(SEARCH_INDEX)


def has_terms(column: str, terms: Sequence[str]) -> str:
    """Return the condition that a column of words has all terms, with a placeholder for each."""
    return " AND ".join([f"instr({column}, ?) > 0"] * len(terms))


def of_type(column: str, pattern: str | None) -> dict[str, object]:
    """Return the condition of a type pattern, for `where`."""
    if pattern and pattern.endswith(".*"):
        return {f"instr({column} || '.', ?) = 1": pattern[:-1]}
    return {f"{column} = ?": None if pattern == "*" else pattern}
