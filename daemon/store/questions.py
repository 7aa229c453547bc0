"""Questions. Whatever closes one wakes those who wait for it, and the worker that shows it."""

from collections.abc import Collection

from daemon.model.bus import QUESTIONS, question_topic
from daemon.model.event import Event
from daemon.model.question import Question, QuestionState
from daemon.store.inbox_revisions import InboxRevisions
from daemon.store.sql import Tables

_OPEN = "state = 'open'"
_ASKING = "SELECT id FROM events WHERE question = ?"


class Questions(Tables):
    def open(self, event: Event, expires_at: float | None) -> None:
        self._sql.run(
            "INSERT INTO questions (id, tenant, subject, expires_at, state) VALUES (?, ?, ?, ?, ?)",
            *(event.id, event.tenant, event.subject and event.subject.key, expires_at),
            QuestionState.OPEN.value,
        )
        if expires_at is not None:
            self._sql.announce(QUESTIONS)

    def move_expiry(self, question_id: int, expires_at: float | None) -> None:
        self._sql.run("UPDATE questions SET expires_at = ? WHERE id = ?", expires_at, question_id)
        self._sql.announce(QUESTIONS)

    def get(self, question_id: int) -> Question:
        return self.get_many([question_id])[question_id]

    def get_many(self, ids: Collection[int]) -> dict[int, Question]:
        query = f"SELECT {', '.join(Question._fields)} FROM questions WHERE id IN {{}}"
        found = map(Question._make, self._sql.rows_in(query, ids))
        return {each.id: each._replace(state=QuestionState(each.state)) for each in found}

    def close(self, question: Question) -> bool:
        """Store how a question has ended, and return whether it was still open."""
        closed = self._sql.run(
            f"""UPDATE questions SET state = ?, answer = ?, answered_by = ?, channel = ?,
                closed_at = ?, is_shown = 0 WHERE id = ? AND {_OPEN}""",
            *(question.state.value, question.answer, question.answered_by, question.channel),
            *(question.closed_at, question.id),
        )
        if closed:
            InboxRevisions(self._sql).add_question(question.id)
            self._sql.announce(QUESTIONS)
            self._sql.announce(question_topic(question.id))
        return bool(closed)

    def withdraw(self, question_id: int, now: float) -> bool:
        """Close a question without an answer, and return whether it was still open."""
        question = self.get(question_id).as_of(now)
        withdrawn = question._replace(state=QuestionState.WITHDRAWN, closed_at=now)
        return question.is_open and self.close(withdrawn)

    def open_about(self, tenant: str, subject: str) -> list[int]:
        query = f"SELECT id FROM questions WHERE {_OPEN} AND tenant = ? AND subject = ?"
        return self._sql.column(query, tenant, subject)

    def reaches_nobody(self, question_id: int) -> bool:
        query = f"""SELECT 1 WHERE EXISTS (SELECT 1 FROM expansions WHERE event_id = ?1)
            OR EXISTS (SELECT 1 FROM deliveries WHERE event_id IN ({_ASKING}1)
                       AND status NOT IN ('skipped', 'cancelled'))"""
        return not self._sql.value(query, question_id)

    def next_to_expire(self, limit: int) -> list[tuple[int, float]]:
        query = f"""SELECT id, expires_at FROM questions WHERE {_OPEN} AND expires_at IS NOT NULL
            ORDER BY expires_at LIMIT ?"""
        return self._sql.rows(query, limit)

    def next_to_show(self) -> int | None:
        """Return a closed question whose messages still show it as open."""
        query = "SELECT id FROM questions WHERE is_shown = 0 ORDER BY closed_at LIMIT 1"
        found: int | None = self._sql.value(query)
        return found

    def note_shown(self, question_id: int) -> None:
        self._sql.run("UPDATE questions SET is_shown = 1 WHERE id = ?", question_id)

    def latest_events(self, question_id: int, limit: int) -> list[int]:
        return self._sql.column(f"{_ASKING} ORDER BY id DESC LIMIT ?", question_id, limit)

    def forget_answerer(self, tenant: str, recipient: str) -> None:
        """Take a person's id off their answers, which stay."""
        theirs = "FROM questions WHERE tenant = ?1 AND answered_by = ?2"
        self._sql.run(
            f"""UPDATE events SET acknowledged_by = NULL
                WHERE question IN (SELECT id {theirs}) AND acknowledged_by = ?2""",
            *(tenant, recipient),
        )
        statement = f"UPDATE questions SET answered_by = NULL WHERE id IN (SELECT id {theirs})"
        self._sql.run(statement, tenant, recipient)
