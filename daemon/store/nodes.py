"""The daemons that share a database: which are running with which channels, and which lead."""

import json
from collections.abc import Collection
from typing import NamedTuple

from daemon.store.sql import Tables, dump

_FORGOTTEN_AFTER = 86400


class NewerNodes(NamedTuple):
    """Running nodes that have channels which this one has not loaded, and those channels."""

    nodes: frozenset[str] = frozenset()
    channels: frozenset[str] = frozenset()


class Nodes(Tables):
    """Heartbeats and leader leases. A store for one node has neither."""

    def check_in(self, channels: Collection[str]) -> None:
        if self._sql.is_shared:
            self._sql.run(
                "DELETE FROM nodes WHERE id = ? OR alive_until < ?",
                self._sql.node,
                self._sql.began_at - _FORGOTTEN_AFTER,
            )
            row = (self._sql.node, dump(channels), self._sql.lease_end)
            self._sql.run("INSERT INTO nodes VALUES (?, ?, ?)", *row)

    def running(self) -> dict[str, frozenset[str]]:
        """Return the running nodes, this one too, each with its channels."""
        if not self._sql.is_shared:
            return {}
        query = "SELECT id, channels FROM nodes WHERE alive_until > ? OR id = ?"
        rows = self._sql.rows(query, self._sql.began_at, self._sql.node)
        return {node: frozenset(json.loads(channels)) for node, channels in rows}

    def is_any_alive(self) -> bool:
        """Return whether any node has been heard from within its lease, even under this id."""
        query = "SELECT 1 FROM nodes WHERE alive_until > ? LIMIT 1"
        return self._sql.is_shared and bool(self._sql.value(query, self._sql.began_at))

    def is_alone(self) -> bool:
        return self.running().keys() <= {self._sql.node}

    def newer_nodes(self) -> NewerNodes:
        running = self.running()
        ours = running.get(self._sql.node, frozenset())
        nodes = frozenset(node for node in running if not running[node] <= ours)
        return NewerNodes(nodes, frozenset(c for node in nodes for c in running[node]) - ours)

    def hold_leases(self, wanted: Collection[str]) -> frozenset[str]:
        """Keep or take the wanted leases that no other node holds, and return those held."""
        node, now = self._sql.node, self._sql.began_at
        self._sql.run("DELETE FROM leader_leases WHERE node = ? OR held_until <= ?", node, now)
        self._sql.run_many(
            "INSERT INTO leader_leases VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            ((name, node, self._sql.lease_end) for name in wanted),
        )
        return frozenset(self._sql.column("SELECT name FROM leader_leases WHERE node = ?", node))
