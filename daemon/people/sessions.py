"""Signing a person out."""

from daemon.model.access import TokenKind
from daemon.store import Transaction


def sign_out(tx: Transaction, tenant: str, recipient: str, session_id: int | None = None) -> None:
    """End one session or all, with the push devices added in them and the person's unused links."""
    tx.access_tokens.revoke(tenant, recipient, session_id)
    tx.devices.delete_of_sessions(tenant, recipient, session_id)
    for kind in (TokenKind.SIGN_IN, TokenKind.CONNECT):
        tx.access_tokens.revoke_links(kind, tenant, recipient)
