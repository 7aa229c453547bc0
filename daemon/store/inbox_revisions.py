"""Events whose inbox rows have yet to follow an acknowledgement, an answer or a cancellation."""

from daemon.model.bus import INBOX_REVISIONS, inbox_topic
from daemon.store.inbox_pages import STILL_AWAITED
from daemon.store.sql import Tables


class InboxRevisions(Tables):
    def add(self, event_id: int) -> None:
        self._add("id", event_id)

    def add_question(self, question_id: int) -> None:
        self._add("question", question_id)

    def add_thread(self, thread: int) -> None:
        self._add("thread", thread)

    def is_any_left(self) -> bool:
        return bool(self._sql.value("SELECT 1 FROM inbox_revisions LIMIT 1"))

    def revise_next(self, limit: int, now: float) -> int:
        """Revise an event's next rows, so that live pages read them again, and count them."""
        query = "SELECT event_id, cursor FROM inbox_revisions ORDER BY cursor, event_id LIMIT 1"
        if not (found := self._sql.row(query)):
            return 0
        event_id, cursor = found
        rows = "FROM inbox WHERE event_id = ? AND recipient > ? ORDER BY recipient LIMIT ?"
        people = self._sql.rows(
            f"""UPDATE inbox AS i SET awaits = CASE WHEN {STILL_AWAITED} THEN awaits ELSE 0 END
                WHERE id IN (SELECT id {rows}) RETURNING tenant, recipient""",
            *(now, event_id, cursor, limit),
        )
        for tenant, recipient in people:
            self._sql.announce(inbox_topic(tenant, recipient))
        if len(people) < limit:
            self._sql.run("DELETE FROM inbox_revisions WHERE event_id = ?", event_id)
        else:
            statement = "UPDATE inbox_revisions SET cursor = ? WHERE event_id = ?"
            self._sql.run(statement, max(people)[1], event_id)
        return len(people)

    def _add(self, column: str, value: int) -> None:
        statement = f"""INSERT INTO inbox_revisions SELECT id, '' FROM events
            WHERE {column} = ? AND EXISTS (SELECT 1 FROM inbox WHERE event_id = events.id)
            ON CONFLICT (event_id) DO UPDATE SET cursor = '' """
        if self._sql.run(statement, value):
            self._sql.announce(INBOX_REVISIONS)
