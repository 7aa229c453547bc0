"""Changes a group's members."""

from collections.abc import Collection
from functools import partial

from daemon.model.computing import compute
from daemon.model.errors import Forbidden
from daemon.store import Store, Transaction
from daemon.store.groups import Member, split_member

_STEP = 2000
_BYTES_A_NAME = 20


async def set_members(store: Store, tenant: str, group: str, members: Collection[str]) -> None:
    """Replace, in bounded steps, those that are not the config's. Who stays is never missing."""
    wanted = await compute(_in_order, members, size=_BYTES_A_NAME * len(members))

    def step(after: Member, tx: Transaction) -> Member | None:
        return tx.groups.replace_some(tenant, group, wanted, after, _STEP)

    after: Member | None = (0, "")
    while after:
        after = await store.write(partial(step, after))


def remove_member(tx: Transaction, tenant: str, group: str, member: str) -> None:
    """Raises `Forbidden` if the config puts them there."""
    tx.groups.remove(tenant, group, member)
    if group in tx.groups.of_member(tenant, member):
        raise Forbidden(f"the config file puts {member} in {group}; remove them there")


def _in_order(members: Collection[str]) -> list[Member]:
    # Sorted as texts: that holds the interpreter lock a fraction as long as sorting pairs.
    pairs = list(map(split_member, sorted(set(members))))
    return [pair for is_group in (0, 1) for pair in pairs if pair[0] == is_group]
