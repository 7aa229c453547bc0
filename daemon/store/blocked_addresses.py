"""The addresses that get no more of a tenant's mail, because a message to them has bounced."""

from collections.abc import Collection
from typing import NamedTuple

from daemon.store.sql import Tables

_SELECT = "SELECT address, since, detail FROM blocked_addresses WHERE tenant = ?"


class Block(NamedTuple):
    address: str
    since: float
    detail: str


class BlockedAddresses(Tables):
    """Letter case makes no difference here, as it makes none to mail servers."""

    def add(self, tenant: str, block: Block) -> bool:
        """Block an address, and return whether it was not yet blocked."""
        statement = "INSERT INTO blocked_addresses VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._sql.run(statement, tenant, block.address.lower(), *block[1:]))

    def among(self, tenant: str, addresses: Collection[str]) -> dict[str, Block]:
        """Return the blocks of these addresses, each under the spelling that was given."""
        if not self._sql.may_have_rows("blocked_addresses"):
            return {}
        lowered = {address.lower() for address in addresses}
        rows = self._sql.rows_in(f"{_SELECT} AND address IN {{}}", lowered, tenant)
        found = {row[0]: Block(*row) for row in rows}
        return {each: found[each.lower()] for each in addresses if each.lower() in found}

    def page(self, tenant: str, after: str, limit: int) -> list[Block]:
        query = f"{_SELECT} AND address > ? ORDER BY address LIMIT ?"
        return list(map(Block._make, self._sql.rows(query, tenant, after, limit)))

    def remove(self, tenant: str, addresses: Collection[str]) -> None:
        statement = "DELETE FROM blocked_addresses WHERE tenant = ? AND address = ?"
        self._sql.run_many(statement, [(tenant, address.lower()) for address in addresses])
