"""Deletes a person, with all that was only theirs."""

from collections.abc import Collection
from functools import partial

from daemon.loading import CurrentSetup, Setup
from daemon.model.clock import Clock
from daemon.model.errors import Forbidden, NotFound
from daemon.model.recipient import Recipient
from daemon.queue import lifecycle
from daemon.store import Store, Transaction


async def erase(store: Store, current: CurrentSetup, clock: Clock, tenant: str, name: str) -> None:
    """Delete the person, and have the store remove their bytes from its files."""
    # Found by a reader, so that going through every event holds up no publisher.
    naming = await store.read(lambda tx: tx.erasure.events_naming(tenant, name))
    setup = current.setup
    person = await store.write(
        partial(_erase, setup, tenant, name, naming, clock.now()), alone=True
    )
    for instance in map(setup.channels.__getitem__, setup.enabled_ids):
        if address := person.address_for(instance.id, instance.type):
            await instance.forget(address)
    await store.scrub()


def _erase(
    setup: Setup, tenant: str, name: str, naming: Collection[int], now: float, tx: Transaction
) -> Recipient:
    """Delete the person's rows, and return them as they were."""
    person = tx.recipients.get(tenant, name)
    if person is None:
        raise NotFound("there is no such recipient")
    if person.from_config:
        raise Forbidden("this recipient is in the config file; remove them there first")
    profile = tx.recipients.profiles(tenant, [name])[name]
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
    return person
