"""The token bucket of each key that has a rate. Being stored, it is shared by all nodes."""

from typing import NamedTuple

from daemon.store.sql import Tables


class Bucket(NamedTuple):
    tokens: float
    updated_at: float


class KeyRates(Tables):
    def get(self, key: str) -> Bucket | None:
        row = self._sql.row("SELECT tokens, updated_at FROM key_rates WHERE name = ?", key)
        return Bucket(*row) if row else None

    def save(self, key: str, bucket: Bucket) -> None:
        self._sql.run(
            """INSERT INTO key_rates VALUES (?, ?, ?) ON CONFLICT (name)
               DO UPDATE SET tokens = excluded.tokens, updated_at = excluded.updated_at""",
            key,
            *bucket,
        )
