"""Sessions, sign-in links and other tokens that expire. Only their hashes are kept."""

import secrets

from daemon.model.access import AccessToken, TokenKind, token_digest
from daemon.model.bus import inbox_topic
from daemon.store.sql import Tables, where

_COLUMNS = "id, kind, tenant, recipient, created_at, expires_at, scope"


class AccessTokens(Tables):
    def issue(
        self,
        kind: TokenKind,
        tenant: str,
        recipient: str,
        now: float,
        lifetime: float,
        scope: str = "",
    ) -> str:
        """Make a token and return it. Only its hash is stored."""
        token = secrets.token_urlsafe(32)
        issued = AccessToken(
            self._sql.ids.take(), kind, tenant, recipient, now, now + lifetime, scope
        )
        self._sql.run(
            f"INSERT INTO access_tokens (token_hash, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            token_digest(token),
            *issued,
        )
        return token

    def find(self, kind: TokenKind, token: str, now: float) -> AccessToken | None:
        row = self._sql.row(
            f"SELECT {_COLUMNS} FROM access_tokens"
            " WHERE token_hash = ? AND kind = ? AND expires_at > ?",
            token_digest(token),
            kind,
            now,
        )
        return AccessToken(row[0], kind, *row[2:]) if row else None

    def redeem(self, kind: TokenKind, token: str, now: float) -> AccessToken | None:
        """Find a token and use it up."""
        found = self.find(kind, token, now)
        if found:
            self._sql.run("DELETE FROM access_tokens WHERE id = ?", found.id)
        return found

    def is_valid(self, token_id: int, now: float) -> bool:
        query = "SELECT 1 FROM access_tokens WHERE id = ? AND expires_at > ?"
        return bool(self._sql.value(query, token_id, now))

    def revoke(self, tenant: str, recipient: str, token_id: int | None = None) -> int:
        """Revoke one of a person's tokens, or all. Their streams are woken, to notice it."""
        condition, values = where(
            {"tenant = ?": tenant, "recipient = ?": recipient, "id = ?": token_id}
        )
        self._sql.announce(inbox_topic(tenant, recipient))
        return self._sql.run(f"DELETE FROM access_tokens WHERE {condition}", *values)

    def revoke_links(
        self, kind: TokenKind, tenant: str, recipient: str, scope: str | None = None
    ) -> None:
        """Revoke a person's unused links of one kind: all, or those with this scope."""
        condition, values = where(
            {"tenant = ?": tenant, "recipient = ?": recipient, "kind = ?": kind, "scope = ?": scope}
        )
        self._sql.run(f"DELETE FROM access_tokens WHERE {condition}", *values)
