"""The record of operators' actions."""

from typing import NamedTuple

from daemon.store.sql import Tables, marks, where


class AuditEntry(NamedTuple):
    id: int
    created_at: float
    tenant: str | None
    """`None` if it may have concerned any."""
    actor: str
    via: str
    action: str
    target: str | None
    recipient: str | None
    """The person whom it was about, until they are erased."""
    detail: str


_COLUMNS = ", ".join(AuditEntry._fields)


class AuditLog(Tables):
    def add(self, entry: AuditEntry) -> None:
        self._sql.run(f"INSERT INTO audit_log ({_COLUMNS}) VALUES {marks(entry)}", *entry)

    def newest(self, tenant: str | None, before: int | None, limit: int) -> list[AuditEntry]:
        condition, values = where({"id < ?": before, "coalesce(tenant = ?, TRUE)": tenant})
        query = f"SELECT {_COLUMNS} FROM audit_log WHERE {condition} ORDER BY id DESC LIMIT ?"
        return list(map(AuditEntry._make, self._sql.rows(query, *values, limit)))
