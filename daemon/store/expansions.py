"""Audiences that are gone through in the background."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from daemon.model.bus import EXPANSIONS
from daemon.model.delivery import Reason
from daemon.model.event import Event
from daemon.model.recipient import Target
from daemon.store.nodes import Nodes
from daemon.store.sql import Tables, dump, marks, none_of

_SELECT = "SELECT id, event_id, targets, cursor, avoid, step, is_second_pass FROM expansions"
_RUNNING = "SELECT 1 FROM expansions WHERE +due_at IS NULL"
# A second pass waits for the end of the first, too.
_MAY_START = f"due_at IS NOT NULL AND NOT EXISTS ({_RUNNING} AND event_id = x.event_id)"


class Expansion(NamedTuple):
    id: int
    event_id: int
    targets: list[Target]
    cursor: str
    avoid: list[str]
    step: int
    is_second_pass: bool


class Expansions(Tables):
    def add(
        self,
        event: Event,
        targets: Sequence[Target],
        avoid: Collection[str] = (),
        step: int = 0,
        due_at: float | None = None,
    ) -> None:
        """Add one that runs now or, with `due_at`, a second pass that waits until then."""
        self._sql.run(
            """INSERT INTO expansions (id, turn, tenant, event_id, subject, targets, avoid, step,
                                       node, due_at, is_second_pass)
               VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)""",
            self._sql.ids.take(),
            event.tenant,
            event.id,
            event.subject and event.subject.key,
            dump(targets),
            dump(avoid),
            step,
            self._sql.node,
            due_at,
            int(due_at is not None),
        )
        self._sql.announce(EXPANSIONS)

    def start_due(self, now: float, limit: int) -> None:
        due = f"SELECT id FROM expansions x WHERE {_MAY_START} AND due_at <= ? ORDER BY due_at"
        self._sql.run(
            f"UPDATE expansions SET due_at = NULL WHERE id IN ({due} LIMIT ?)", now, limit
        )

    def next_due(self) -> float | None:
        query = f"SELECT due_at FROM expansions x WHERE {_MAY_START} ORDER BY due_at LIMIT 1"
        due_at: float | None = self._sql.value(query)
        return due_at

    def has_second_pass(self, event_id: int) -> bool:
        query = "SELECT 1 FROM expansions WHERE event_id = ? AND is_second_pass = 1"
        return bool(self._sql.value(query, event_id))

    def second_passes_about(self, tenant: str, subject: str, limit: int) -> list[Expansion]:
        query = f"{_SELECT} WHERE tenant = ? AND subject = ? AND is_second_pass = 1 LIMIT ?"
        return list(map(_expansion, self._sql.rows(query, tenant, subject, limit)))

    def set_targets(self, expansion_id: int, targets: Sequence[Target]) -> None:
        self._sql.run("UPDATE expansions SET targets = ? WHERE id = ?", dump(targets), expansion_id)

    def next(self, after_tenant: str) -> tuple[int, int, str] | None:
        """Return the id, event and tenant of the one whose turn it is.

        Tenants take turns, and those about one subject go strictly in order.
        """
        newer_nodes = Nodes(self._sql).newer_nodes().nodes
        query = f"""SELECT id, event_id, tenant FROM expansions x
            WHERE tenant > ? AND due_at IS NULL AND NOT EXISTS (
                SELECT 1 FROM expansions earlier INDEXED BY expansions_by_subject
                WHERE earlier.tenant = x.tenant AND earlier.subject = x.subject
                AND earlier.id < x.id AND earlier.due_at IS NULL)
            {none_of("node", newer_nodes)} ORDER BY tenant, turn LIMIT 1"""
        row: tuple[int, int, str] | None = self._sql.row(query, after_tenant, *newer_nodes)
        return row or self._sql.row(query, "", *newer_nodes)

    def get(self, expansion_id: int) -> Expansion:
        return _expansion(self._sql.row(f"{_SELECT} WHERE id = ?", expansion_id))

    def advance(self, expansion_id: int, cursor: str) -> None:
        statement = "UPDATE expansions SET cursor = ?, turn = ? WHERE id = ?"
        self._sql.run(statement, cursor, self._sql.ids.take(), expansion_id)

    def finish(self, expansion_id: int) -> None:
        self._sql.run("DELETE FROM expansions WHERE id = ?", expansion_id)

    def stop(self, event_id: int, steps: Collection[int] | None = None) -> bool:
        """Delete those of these steps, or all, and return whether any was running."""
        chosen = "" if steps is None else f"AND step IN {marks(steps)}"
        statement = f"DELETE FROM expansions WHERE event_id = ? {chosen} RETURNING due_at"
        return None in self._sql.column(statement, event_id, *steps or ())

    def pass_steps_on(self, event_id: int, to_event: int) -> None:
        statement = "UPDATE expansions SET event_id = ? WHERE event_id = ? AND step > 0"
        self._sql.run(statement, to_event, event_id)

    def is_running(self, event_id: int) -> bool:
        return bool(self._sql.value(f"{_RUNNING} AND event_id = ?", event_id))

    def is_any_running(self, event_ids: Collection[int]) -> bool:
        query = f"{_RUNNING} AND step = 0 AND event_id IN {{}} LIMIT 1"
        return bool(self._sql.rows_in(query, event_ids))

    def is_any_about(self, tenant: str, subject: str) -> bool:
        query = f"{_RUNNING} AND tenant = ? AND subject = ? LIMIT 1"
        return bool(self._sql.value(query, tenant, subject))

    def events_about(self, tenant: str, subject: str) -> list[int]:
        query = "SELECT event_id FROM expansions WHERE tenant = ? AND subject = ?"
        return self._sql.column(query, tenant, subject)

    def refusals(self, event_id: int) -> dict[str, Reason]:
        """Return the channels that have evicted or dropped the event, and take no more of it."""
        stored = self._sql.value("SELECT refusals FROM expansions WHERE event_id = ?", event_id)
        return {channel: Reason(reason) for channel, reason in json.loads(stored or "{}").items()}

    def refuse(self, event_id: int, channel: str, reason: Reason) -> None:
        refusals = dump(self.refusals(event_id) | {channel: reason.value})
        self._sql.run("UPDATE expansions SET refusals = ? WHERE event_id = ?", refusals, event_id)


def _expansion(row: Sequence[Any]) -> Expansion:
    number, event_id, targets, cursor, avoid, step, is_second = row
    return Expansion(
        number, event_id, load_targets(targets), cursor, json.loads(avoid), step, bool(is_second)
    )


def load_targets(stored: str) -> list[Target]:
    targets: list[list[Any]] = json.loads(stored)
    return [
        Target(origin, _names(to), _names(channels), *rest)
        for origin, to, channels, *rest in targets
    ]


def _names(stored: list[str] | None) -> tuple[str, ...] | None:
    return None if stored is None else tuple(stored)
