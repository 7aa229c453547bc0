"""Deletes a person, with all that was only theirs."""

from collections.abc import Collection
from functools import partial

from daemon.loading import CurrentSetup, Setup
from daemon.model.clock import Clock
from daemon.model.errors import Forbidden, NotFound
from daemon.queue import lifecycle
from daemon.store import Store, Transaction


async def erase(store: Store, current: CurrentSetup, clock: Clock, tenant: str, name: str) -> None:
    """Delete the person, and return once the store's files hold nothing of what was deleted."""
    # Found by a reader, so that going through every event holds up no publisher.
    naming = await store.read(lambda tx: tx.erasure.events_naming(tenant, name))
    work = partial(_erase, current.setup, tenant, name, naming, clock.now())
    await store.write(work, alone=True)
    await store.scrub()


def _erase(
    setup: Setup, tenant: str, name: str, naming: Collection[int], now: float, tx: Transaction
) -> None:
    profile = tx.recipients.profiles(tenant, [name]).get(name)
    if profile is None:
        raise NotFound("there is no such recipient")
    if profile.from_config:
        raise Forbidden("this recipient is in the config file; remove them there first")
    addresses = {
        address
        for fields in (profile.fields, tx.recipients.chosen(tenant, name))
        for address in fields.get("addresses", {}).values()
    }
    unsent = tx.erasure.unsent_deliveries(tenant, name)
    events = tx.erasure.events_reaching(tenant, name)
    tx.erasure.delete_person(tenant, name, addresses)
    tx.subjects.forget_viewer(tenant, name)
    lifecycle.pass_on_addresses(tx, [(each, each.address or "") for each in unsent], now)
    events |= tx.erasure.remove_from_targets(tenant, name)
    events |= {each for each in {*naming, *events} if tx.erasure.remove_from_audience(each, name)}
    for event_id in events:
        tx.erasure.delete_event_if_unused(event_id)
    # What stood behind their deliveries may go now.
    for channel in setup.channels:
        tx.queue.wake(channel)
