"""Sessions, sign-in links and other tokens that expire. Only their hashes are kept."""

import hashlib
import secrets

from daemon.model.access import Pass, PassKind
from daemon.model.bus import inbox_topic
from daemon.store.sql import Tables, where

_COLUMNS = "id, kind, tenant, recipient, created_at, expires_at, scope"


class Passes(Tables):
    def issue(
        self,
        kind: PassKind,
        tenant: str,
        recipient: str,
        now: float,
        lifetime: float,
        scope: str = "",
    ) -> str:
        """Returns the token, which cannot be had again."""
        token = secrets.token_urlsafe(32)
        issued = Pass(self._sql.ids.take(), kind, tenant, recipient, now, now + lifetime, scope)
        self._sql.run(
            f"INSERT INTO passes (token_hash, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            _hash(token),
            *issued,
        )
        return token

    def find(self, kind: PassKind, token: str, now: float) -> Pass | None:
        row = self._sql.row(
            f"SELECT {_COLUMNS} FROM passes WHERE token_hash = ? AND kind = ? AND expires_at > ?",
            _hash(token),
            kind,
            now,
        )
        return Pass(row[0], kind, *row[2:]) if row else None

    def redeem(self, kind: PassKind, token: str, now: float) -> Pass | None:
        """Find a pass and use it up."""
        found = self.find(kind, token, now)
        if found:
            self._sql.run("DELETE FROM passes WHERE id = ?", found.id)
        return found

    def is_valid(self, pass_id: int, now: float) -> bool:
        query = "SELECT 1 FROM passes WHERE id = ? AND expires_at > ?"
        return bool(self._sql.value(query, pass_id, now))

    def revoke(self, tenant: str, recipient: str, pass_id: int | None = None) -> int:
        """One of a person's passes, or all. Their streams are woken, to notice it."""
        condition, values = where(
            {"tenant = ?": tenant, "recipient = ?": recipient, "id = ?": pass_id}
        )
        self._sql.announce(inbox_topic(tenant, recipient))
        return self._sql.run(f"DELETE FROM passes WHERE {condition}", *values)


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
