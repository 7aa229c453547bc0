"""What the config declares, remembered so that a part which is put back is noticed."""

import json
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from daemon.model.bus import CONFIG_GAPS
from daemon.store.nodes import Nodes
from daemon.store.sql import Tables, dump, none_of


class Missing(NamedTuple):
    """Since when something was not in the config."""

    first_id: int
    since: float


class Progress(NamedTuple):
    """How far a gap has been made up for."""

    stage: Literal["skipped", "steps", "events"] = "skipped"
    position: int = 0
    """The last skipped delivery that was looked at, or the event to go on with."""
    step: int = 0
    recipient: str = ""
    """The last one done of that event's step."""


class Gap(NamedTuple):
    id: int
    """The first id taken with the config whole again."""
    scopes: Mapping[str, Missing]
    progress: Progress


class ItemChanges(NamedTuple):
    put_back: dict[str, Missing]
    """By scope."""
    altered: set[str]
    """The scopes that were known before, and have an item that they did not have last time."""


def addresses_scope(channel: str) -> str:
    """Return the scope of a channel's switched-off addresses."""
    return f"addresses of {channel}"


class ConfigItems(Tables):
    def replace(self, items: Mapping[str, str], now: Missing, forget_before: float) -> ItemChanges:
        """Record that the config now has exactly these items, each given with its scope."""
        self._sql.run("DELETE FROM config_items WHERE missing_since < ?", forget_before)
        rows = self._sql.rows("SELECT item, scope, missing_from, missing_since FROM config_items")
        present = {item for item, _, first_id, _ in rows if first_id is None}
        put_back: dict[str, Missing] = {}
        for item, scope, *missing in rows:
            if item in items and item not in present:
                put_back[scope] = min(Missing(*missing), put_back.get(scope, now))
        self._sql.run_many(
            "UPDATE config_items SET missing_from = ?, missing_since = ? WHERE item = ?",
            [(*now, item) for item in present - items.keys()],
        )
        added = [(item, scope) for item, scope in items.items() if item not in present]
        self._sql.run_many(
            """INSERT INTO config_items VALUES (?, ?, NULL, NULL)
               ON CONFLICT (item) DO UPDATE SET missing_from = NULL, missing_since = NULL""",
            added,
        )
        return ItemChanges(put_back, {scope for _, scope in added} & {row[1] for row in rows})

    def known_among(self, scopes: Collection[str]) -> set[str]:
        """Return those that a config has declared lately."""
        query = "SELECT scope FROM config_items WHERE scope IN {}"
        return {scope for (scope,) in self._sql.rows_in(query, scopes)}

    def add_gap(self, gap: Gap) -> None:
        values = (gap.id, dump(gap.scopes), dump(gap.progress), self._sql.node)
        self._sql.run("INSERT INTO config_gaps VALUES (?, ?, ?, ?)", *values)
        self._sql.announce(CONFIG_GAPS)

    def next_gap(self) -> Gap | None:
        """Return the oldest gap, but for those that another running node has the config for."""
        others = Nodes(self._sql).running().keys() - {self._sql.node}
        query = f"""SELECT id, scopes, progress FROM config_gaps
            WHERE TRUE {none_of("node", others)} ORDER BY id LIMIT 1"""
        if row := self._sql.row(query, *others):
            scopes = {scope: Missing(*missing) for scope, missing in json.loads(row[1]).items()}
            return Gap(row[0], scopes, Progress(*json.loads(row[2])))
        return None

    def advance(self, gap_id: int, progress: Progress | None) -> None:
        """Save a gap's progress; `None` ends it."""
        if progress is None:
            self._sql.run("DELETE FROM config_gaps WHERE id = ?", gap_id)
        else:
            statement = "UPDATE config_gaps SET progress = ? WHERE id = ?"
            self._sql.run(statement, dump(progress), gap_id)
