"""How far each endpoint has got through the feedback log, and what it has yet to take."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from daemon.store.feedback import FeedbackLog
from daemon.store.sql import Tables


class EndpointState(NamedTuple):
    cursor: int
    last_error: str | None = None


class FeedbackRetry(NamedTuple):
    feedback_id: int
    attempts: int
    due_at: float


class FeedbackEndpoints(Tables):
    def add(self, names: Collection[str]) -> None:
        """Have those that are new begin after the newest entry."""
        statement = "INSERT INTO feedback_endpoints (name, cursor) VALUES (?, ?)"
        rows = [(name, FeedbackLog(self._sql).newest()) for name in names]
        self._sql.run_many(f"{statement} ON CONFLICT DO NOTHING", rows)

    def state(self, name: str) -> EndpointState:
        query = "SELECT cursor, last_error FROM feedback_endpoints WHERE name = ?"
        return EndpointState._make(self._sql.row(query, name))

    def save(self, name: str, state: EndpointState) -> None:
        statement = "UPDATE feedback_endpoints SET cursor = max(cursor, ?), last_error = ?"
        self._sql.run(f"{statement} WHERE name = ?", *state, name)

    def next_retries(self, name: str, limit: int) -> list[FeedbackRetry]:
        query = """SELECT feedback_id, attempts, due_at FROM feedback_retries WHERE endpoint = ?
            ORDER BY due_at LIMIT ?"""
        return list(map(FeedbackRetry._make, self._sql.rows(query, name, limit)))

    def count_retries(self, name: str, most: int) -> int:
        some = "SELECT 1 FROM feedback_retries WHERE endpoint = ? LIMIT ?"
        return int(self._sql.value(f"SELECT count(*) FROM ({some}) AS waiting", name, most))

    def retry(self, name: str, retries: Iterable[FeedbackRetry]) -> None:
        """Store these, unless their entry has been erased meanwhile."""
        self._sql.run_many(
            """INSERT INTO feedback_retries SELECT id, ?1, ?3, ?4 FROM feedback WHERE id = ?2
               ON CONFLICT (feedback_id, endpoint)
               DO UPDATE SET attempts = excluded.attempts, due_at = excluded.due_at""",
            [(name, *each) for each in retries],
        )

    def end_retries(self, name: str, ids: Iterable[int]) -> None:
        statement = "DELETE FROM feedback_retries WHERE feedback_id = ? AND endpoint = ?"
        self._sql.run_many(statement, [(number, name) for number in ids])

    def end_waits(self, name: str, limit: int) -> None:
        """Make due the retries that would have to wait longest."""
        self._sql.run(
            """UPDATE feedback_retries SET due_at = 0 WHERE endpoint = ?1 AND feedback_id IN (
                   SELECT feedback_id FROM feedback_retries WHERE endpoint = ?1
                   ORDER BY due_at DESC LIMIT ?2)""",
            *(name, limit),
        )
