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


class Expansion(NamedTuple):
    id: int
    event_id: int
    targets: list[Target]
    cursor: str
    avoid: list[str]
    step: int


class Expansions(Tables):
    def add(
        self, event: Event, targets: Sequence[Target], avoid: Collection[str] = (), step: int = 0
    ) -> None:
        self._sql.run(
            """INSERT INTO expansions
               (id, turn, tenant, event_id, subject, targets, avoid, step, node)
               VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)""",
            self._sql.ids.take(),
            event.tenant,
            event.id,
            event.subject and event.subject.key,
            dump(targets),
            dump(avoid),
            step,
            self._sql.node,
        )
        self._sql.announce(EXPANSIONS)

    def next(self, after_tenant: str) -> tuple[int, int, str] | None:
        """Return the id, event and tenant of the one whose turn it is.

        Tenants take turns, and those about one subject go strictly in order.
        """
        newer_nodes = Nodes(self._sql).newer_nodes().nodes
        query = f"""SELECT id, event_id, tenant FROM expansions x WHERE tenant > ? AND NOT EXISTS (
                SELECT 1 FROM expansions earlier INDEXED BY expansions_by_subject
                WHERE earlier.tenant = x.tenant AND earlier.subject = x.subject
                AND earlier.id < x.id)
            {none_of("node", newer_nodes)} ORDER BY tenant, turn LIMIT 1"""
        row: tuple[int, int, str] | None = self._sql.row(query, after_tenant, *newer_nodes)
        return row or self._sql.row(query, "", *newer_nodes)

    def get(self, expansion_id: int) -> Expansion:
        query = "SELECT id, event_id, targets, cursor, avoid, step FROM expansions WHERE id = ?"
        row = self._sql.row(query, expansion_id)
        return Expansion(row[0], row[1], load_targets(row[2]), row[3], json.loads(row[4]), row[5])

    def advance(self, expansion_id: int, cursor: str) -> None:
        statement = "UPDATE expansions SET cursor = ?, turn = ? WHERE id = ?"
        self._sql.run(statement, cursor, self._sql.ids.take(), expansion_id)

    def finish(self, expansion_id: int) -> None:
        self._sql.run("DELETE FROM expansions WHERE id = ?", expansion_id)

    def stop(self, event_id: int, steps: Collection[int] | None = None) -> bool:
        chosen = "" if steps is None else f"AND step IN {marks(steps)}"
        statement = f"DELETE FROM expansions WHERE event_id = ? {chosen}"
        return bool(self._sql.run(statement, event_id, *steps or ()))

    def pass_steps_on(self, event_id: int, to_event: int) -> None:
        statement = "UPDATE expansions SET event_id = ? WHERE event_id = ? AND step > 0"
        self._sql.run(statement, to_event, event_id)

    def is_running(self, event_id: int) -> bool:
        return bool(self._sql.value("SELECT 1 FROM expansions WHERE event_id = ?", event_id))

    def is_any_running(self, event_ids: Collection[int]) -> bool:
        query = "SELECT 1 FROM expansions WHERE step = 0 AND event_id IN {} LIMIT 1"
        return bool(self._sql.rows_in(query, event_ids))

    def is_any_about(self, tenant: str, subject: str) -> bool:
        query = "SELECT 1 FROM expansions WHERE tenant = ? AND subject = ? LIMIT 1"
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


def load_targets(stored: str) -> list[Target]:
    targets: list[list[Any]] = json.loads(stored)
    return [
        Target(origin, _names(to), _names(channels), *rest)
        for origin, to, channels, *rest in targets
    ]


def _names(stored: list[str] | None) -> tuple[str, ...] | None:
    return None if stored is None else tuple(stored)
