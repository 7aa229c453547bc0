"""Tenants' names and links. A tenant without a row simply has the server's."""

from collections.abc import Collection

from daemon.model.recipient import Tenant
from daemon.store.sql import Tables


class Tenants(Tables):
    def get(self, tenant_id: str) -> Tenant:
        row = self._sql.row(
            "SELECT id, name, base_url, app_scheme, language FROM tenants WHERE id = ?", tenant_id
        )
        return Tenant(*row) if row else Tenant(tenant_id)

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

    def save(self, tenant: Tenant, *, from_config: bool = False) -> None:
        self._sql.run("DELETE FROM tenants WHERE id = ?", tenant.id)
        self._sql.run("INSERT INTO tenants VALUES (?, ?, ?, ?, ?, ?)", *tenant, int(from_config))

    def replace_configured(self, tenants: Collection[Tenant]) -> None:
        self._sql.run("DELETE FROM tenants WHERE from_config = 1")
        for tenant in tenants:
            self.save(tenant, from_config=True)
