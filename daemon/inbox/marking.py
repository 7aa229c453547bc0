"""Marks a whole inbox read, a bounded step a transaction."""

from collections.abc import Sequence
from functools import partial

from daemon.model.recipient import Recipient
from daemon.model.slices import slices
from daemon.store import Store, Transaction

_STEP = 2000


async def mark_all_read(store: Store, person: Recipient, now: float) -> None:
    def step(ids: Sequence[int], tx: Transaction) -> None:
        tx.inbox.mark_many_read(person.tenant, person.id, ids, now)

    unread = await store.read(lambda tx: tx.inbox.unread(person.tenant, person.id))
    for some in slices(unread, _STEP):
        await store.write(partial(step, some))
