"""Marks and archives any number of a person's rows, a bounded step a transaction."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from daemon.model.recipient import Recipient
from daemon.model.slices import slices
from daemon.store import Store, Transaction

_STEP = 2000


class Archived(NamedTuple):
    rows: int
    batch: int
    """It names these rows, to take them out again."""


async def mark_all_read(store: Store, person: Recipient, now: float) -> None:
    unread = await store.read(lambda tx: tx.inbox.unread(person.tenant, person.id))
    await _in_steps(
        store, unread, lambda ids, tx: tx.inbox.mark(person.tenant, person.id, ids, now)
    )


async def archive(store: Store, person: Recipient, rows: Sequence[int]) -> Archived:
    batch = await store.write(lambda tx: tx.new_id())
    return Archived(await _in_steps(store, rows, partial(_archive, person, batch)), batch)


async def unarchive(store: Store, person: Recipient, rows: Sequence[int]) -> int:
    return await _in_steps(store, rows, partial(_archive, person, None))


def _archive(person: Recipient, batch: int | None, ids: Sequence[int], tx: Transaction) -> int:
    return tx.inbox.archive(person.tenant, person.id, ids, batch)


async def _in_steps(
    store: Store, ids: Sequence[int], step: Callable[[Sequence[int], Transaction], int]
) -> int:
    return sum([await store.write(partial(step, some)) for some in slices(ids, _STEP)])
