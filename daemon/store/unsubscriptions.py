"""What each of a person's latest unsubscribe links has changed."""

import json
from typing import Any

from daemon.store.sql import Tables, dump

_KEPT = 50
_THEIRS = "tenant = ?1 AND recipient = ?2"


class Unsubscriptions(Tables):
    def get(self, tenant: str, recipient: str, link: str) -> list[Any] | None:
        query = f"SELECT changes FROM unsubscriptions WHERE {_THEIRS} AND link = ?3"
        stored = self._sql.value(query, tenant, recipient, link)
        return list(json.loads(stored)) if stored else None

    def save(self, tenant: str, recipient: str, link: str, changes: list[Any], now: float) -> None:
        self._sql.run(
            f"""DELETE FROM unsubscriptions WHERE {_THEIRS} AND (link = ?3 OR link NOT IN (
                SELECT link FROM unsubscriptions WHERE {_THEIRS}
                ORDER BY created_at DESC LIMIT {_KEPT}))""",
            *(tenant, recipient, link),
        )
        statement = "INSERT INTO unsubscriptions VALUES (?, ?, ?, ?, ?)"
        self._sql.run(statement, tenant, recipient, link, dump(changes), now)
