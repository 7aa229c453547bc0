"""When each key's tokens were last used."""

from collections.abc import Mapping

from daemon.store.sql import Tables

Uses = Mapping[tuple[str, str], float]
"""Times, by a key's name and the mark of a token."""


class KeyUses(Tables):
    def save(self, uses: Uses) -> None:
        self._sql.run_many(
            """INSERT INTO key_uses VALUES (?, ?, ?) ON CONFLICT (name, token)
               DO UPDATE SET used_at = max(key_uses.used_at, excluded.used_at)""",
            [(*token, used_at) for token, used_at in uses.items()],
        )

    def all(self) -> Uses:
        rows = self._sql.rows("SELECT name, token, used_at FROM key_uses")
        return {(name, token): used_at for name, token, used_at in rows}
