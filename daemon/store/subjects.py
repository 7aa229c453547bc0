"""What an application says is true of a subject now."""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from daemon.model.event import Subject
from daemon.store.sql import Tables, dump


class SubjectState(NamedTuple):
    data: Mapping[str, Any] | None = None
    hidden: bool = False
    visible_to: Collection[str] = ()
    resolved_up_to: int = 0
    """The requests for action among the events with ids up to this one are resolved."""

    def hides_from(self, recipient: str) -> bool:
        return (self.hidden or bool(self.visible_to)) and recipient not in self.visible_to


class Subjects(Tables):
    def get(self, tenant: str, subject: Subject) -> SubjectState | None:
        return self.get_many(tenant, [subject]).get(subject)

    def get_many(self, tenant: str, subjects: Collection[Subject]) -> dict[Subject, SubjectState]:
        by_key = {subject.key: subject for subject in subjects}
        query = """SELECT subject, data, hidden, visible_to, resolved_up_to FROM subjects
            WHERE tenant = ? AND subject IN {}"""
        return {
            by_key[key]: SubjectState(
                json.loads(data), bool(hidden), frozenset(json.loads(viewers)), resolved_up_to
            )
            for key, data, hidden, viewers, resolved_up_to in self._sql.rows_in(
                query, by_key, tenant
            )
        }

    def save(self, tenant: str, subject: Subject, state: SubjectState) -> None:
        self.delete(tenant, subject)
        self._sql.run(
            "INSERT INTO subjects VALUES (?, ?, ?, ?, ?, ?)",
            tenant,
            subject.key,
            dump(state.data),
            int(state.hidden),
            dump(state.visible_to),
            state.resolved_up_to,
        )

    def forget_viewer(self, tenant: str, recipient: str) -> None:
        """Take them off every `visible_to`. A list that is left empty still hides from the rest."""
        rows = self._sql.rows(
            """SELECT subject, visible_to FROM subjects
               WHERE tenant = ? AND instr(visible_to, ?) > 0""",
            tenant,
            dump(recipient),
        )
        self._sql.run_many(
            "UPDATE subjects SET hidden = 1, visible_to = ? WHERE tenant = ? AND subject = ?",
            [(dump(set(json.loads(names)) - {recipient}), tenant, key) for key, names in rows],
        )

    def delete(self, tenant: str, subject: Subject) -> None:
        self._sql.run("DELETE FROM subjects WHERE tenant = ? AND subject = ?", tenant, subject.key)
