"""Tenants' settings. A tenant without a row simply has the server's."""

from collections.abc import Collection

from daemon.model.recipient import Tenant
from daemon.store.recipients import Recipients
from daemon.store.sql import Tables, marks

_COLUMNS = ", ".join(Tenant._fields)


class Tenants(Tables):
    def get(self, tenant_id: str) -> Tenant:
        row = self._sql.row(f"SELECT {_COLUMNS} FROM tenants WHERE id = ?", tenant_id)
        return Tenant(*row) if row else Tenant(tenant_id)

    def channels(self, tenant_id: str) -> list[str]:
        query = "SELECT channel FROM tenant_channels WHERE tenant = ? ORDER BY channel"
        return self._sql.column(query, tenant_id)

    def is_anyones(self, channel: str) -> bool:
        """Return whether some tenant names this channel as its own."""
        query = "SELECT 1 FROM tenant_channels WHERE channel = ? LIMIT 1"
        return bool(self._sql.value(query, channel))

    def senders_naming(self, text: str) -> list[str]:
        """Return the `from` settings that hold this text, in any case."""
        query = "SELECT sender FROM tenants WHERE instr(lower(sender), ?) > 0"
        return self._sql.column(query, text.lower())

    def has_others_than(self, tenant_id: str) -> bool:
        """Return whether any other tenant has people or events."""
        queries = ("recipients WHERE", "events WHERE archived = 0 AND")
        return any(
            self._sql.value(f"SELECT 1 FROM {rows} tenant {side} ? LIMIT 1", tenant_id)
            for rows in queries
            for side in "<>"
        )

    def in_use(self, limit: int) -> set[str]:
        """Return the first that have a row, people or events."""
        found = set(self._sql.column("SELECT id FROM tenants ORDER BY id LIMIT ?", limit))
        for rows in ("recipients WHERE", "events WHERE archived = 0 AND"):
            query, after = f"SELECT tenant FROM {rows} tenant > ? ORDER BY tenant LIMIT 1", ""
            for _ in range(limit):
                if not (after := self._sql.value(query, after)):
                    break
                found.add(after)
        return found

    def save(self, tenant: Tenant, channels: Collection[str], *, from_config: bool = False) -> None:
        self._note_timezone(tenant)
        self._delete(tenant.id)
        values = (*tenant, int(from_config))
        self._sql.run(
            f"INSERT INTO tenants ({_COLUMNS}, from_config) VALUES {marks(values)}", *values
        )
        rows = [(tenant.id, channel) for channel in set(channels)]
        self._sql.insert("INSERT INTO tenant_channels VALUES {}", rows)

    def delete_configured(self, but: Collection[str]) -> None:
        configured = self._sql.column("SELECT id FROM tenants WHERE from_config = 1")
        for tenant_id in set(configured).difference(but):
            self._note_timezone(Tenant(tenant_id))
            self._delete(tenant_id)

    def _delete(self, tenant_id: str) -> None:
        self._sql.run("DELETE FROM tenants WHERE id = ?", tenant_id)
        self._sql.run("DELETE FROM tenant_channels WHERE tenant = ?", tenant_id)

    def _note_timezone(self, tenant: Tenant) -> None:
        if self.get(tenant.id).timezone != tenant.timezone:
            Recipients(self._sql).reconsider_waits(tenant.id)
