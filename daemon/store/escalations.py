"""Escalation steps and acknowledgements."""

from collections.abc import Collection, Iterable
from typing import Any

from daemon.model.bus import ESCALATIONS
from daemon.model.escalation import Step, StepState
from daemon.store.expansions import load_targets
from daemon.store.inbox_pages import STEPS_WERE_CANCELLED
from daemon.store.inbox_revisions import InboxRevisions
from daemon.store.nodes import Nodes
from daemon.store.sql import Tables, dump, marks, none_of

_SELECT = "SELECT event_id, number, due_at, targets, if_unread, state FROM escalations"
_WAITING = "state = 'waiting'"


class Escalations(Tables):
    def add(self, tenant: str, subject: str | None, steps: Iterable[Step]) -> None:
        for step in steps:
            self._sql.run(
                "INSERT INTO escalations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(step.event_id, step.number, tenant, subject, step.due_at, dump(step.targets)),
                *(int(step.if_unread), str(step.state), self._sql.node),
            )
        self._sql.announce(ESCALATIONS)

    def put_off_for_alerts(self, until: float) -> None:
        """Have no step of an alert taken before then."""
        self._sql.run(
            f"""UPDATE escalations SET due_at = ?1 WHERE {_WAITING} AND due_at < ?1 AND EXISTS (
                SELECT 1 FROM events e JOIN alerts a ON a.thread = e.thread
                WHERE e.id = escalations.event_id)""",
            until,
        )

    def of_event(self, event_id: int) -> list[Step]:
        return _steps(self._sql.rows(f"{_SELECT} WHERE event_id = ? ORDER BY number", event_id))

    def waiting(self, limit: int) -> list[tuple[int, int, float]]:
        """Return the event, number and time of the next steps, but for other nodes' own."""
        newer_nodes = Nodes(self._sql).newer_nodes().nodes
        query = f"""SELECT event_id, number, due_at FROM escalations
            WHERE {_WAITING} {none_of("node", newer_nodes)} ORDER BY due_at LIMIT ?"""
        return self._sql.rows(query, *newer_nodes, limit)

    def get(self, event_id: int, number: int) -> Step:
        query = f"{_SELECT} WHERE event_id = ? AND number = ?"
        return _steps(self._sql.rows(query, event_id, number))[0]

    def if_unread(self, event_id: int) -> dict[int, bool]:
        """Return that setting of each of the event's steps, by its number."""
        query = "SELECT number, if_unread FROM escalations WHERE event_id = ?"
        return {number: bool(is_so) for number, is_so in self._sql.rows(query, event_id)}

    def next_taken(self, event_id: int, number: int, since: float) -> tuple[int, int] | None:
        """Return the first step from this one on that fell due since then, and was taken."""
        query = """SELECT event_id, number FROM escalations WHERE (event_id, number) >= (?, ?)
            AND +state = 'taken' AND +due_at >= ? ORDER BY event_id, number LIMIT 1"""
        found: tuple[int, int] | None = self._sql.row(query, event_id, number, since)
        return found

    def events_about(self, tenant: str, subject: str) -> list[int]:
        """Return the events about a subject that have steps still to come."""
        query = f"SELECT event_id FROM escalations WHERE {_WAITING} AND tenant = ? AND subject = ?"
        return self._sql.column(query, tenant, subject)

    def waiting_among(self, event_ids: Collection[int]) -> set[int]:
        """Return those of the events that have steps still to come."""
        query = "SELECT event_id FROM escalations WHERE +state = 'waiting' AND event_id IN {}"
        return {event_id for (event_id,) in self._sql.rows_in(query, event_ids)}

    def end(self, event_id: int, state: StepState, numbers: Collection[int] | None = None) -> int:
        """End these of the event's waiting steps, or all, and return how many there were."""
        chosen = "" if numbers is None else f"AND number IN {marks(numbers)}"
        statement = f"UPDATE escalations SET state = ? WHERE event_id = ? AND {_WAITING} {chosen}"
        ended = self._sql.run(statement, state.value, event_id, *numbers or ())
        if ended and state is StepState.CANCELLED:
            InboxRevisions(self._sql).add(event_id)
        return ended

    def were_cancelled(self, event_id: int) -> bool:
        query = f"SELECT 1 FROM events a WHERE id = ? AND {STEPS_WERE_CANCELLED}"
        return bool(self._sql.value(query, event_id))

    def acknowledge(self, event_id: int, by: str, now: float) -> bool:
        """Record an acknowledgement, and return whether it was the first."""
        statement = """UPDATE events SET acknowledged_at = ?, acknowledged_by = ?
            WHERE id = ? AND acknowledged_at IS NULL"""
        if is_first := bool(self._sql.run(statement, now, by, event_id)):
            InboxRevisions(self._sql).add(event_id)
        return is_first


def _steps(rows: list[Any]) -> list[Step]:
    return [
        Step(event_id, number, due_at, load_targets(targets), bool(if_unread), StepState(state))
        for event_id, number, due_at, targets, if_unread, state in rows
    ]
