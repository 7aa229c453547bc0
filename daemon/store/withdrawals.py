"""Which events have been cancelled, also those that had no delivery to show it."""

from daemon.model.event import Event
from daemon.store.hashing import hashed_key
from daemon.store.sql import Tables


class Withdrawals(Tables):
    def add(self, tenant: str, what: int | str, before_id: int) -> None:
        """Note that an event, by its id, or the earlier ones about a subject were cancelled."""
        self._sql.run(
            """INSERT INTO withdrawals VALUES (?, ?) ON CONFLICT (name)
               DO UPDATE SET before_id = max(withdrawals.before_id, excluded.before_id)""",
            hashed_key(tenant, what),
            before_id,
        )

    def include(self, event: Event) -> bool:
        subject = event.subject.key if event.subject else event.id
        query = "SELECT 1 FROM withdrawals WHERE name IN (?, ?) AND before_id > ?"
        names = (hashed_key(event.tenant, what) for what in (event.id, subject))
        return bool(self._sql.value(query, *names, event.id))

    def prune(self, before_id: int, limit: int) -> int:
        """Delete those that were noted before this id was taken, and return how many."""
        chosen = "SELECT name FROM withdrawals WHERE before_id < ? LIMIT ?"
        return self._sql.run(f"DELETE FROM withdrawals WHERE name IN ({chosen})", before_id, limit)
