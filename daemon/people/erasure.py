"""Deletes a person, with all that was only theirs."""

from collections import deque
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import islice

from daemon.attachments.deletion import delete_unused
from daemon.loading import CurrentSetup, Setup
from daemon.model.clock import Clock
from daemon.model.errors import Forbidden, NotFound
from daemon.model.recipient import Recipient
from daemon.queue import lifecycle
from daemon.store import Store, Transaction

_STEP = 200


async def erase(store: Store, current: CurrentSetup, clock: Clock, tenant: str, name: str) -> None:
    """Delete the person, and have the store remove their bytes from its files.

    A long history goes first, in steps. The person goes last, so that it can be asked for again.
    """

    def find(tx: Transaction) -> list[int]:
        _erasable(tx, tenant, name)
        return sorted({*tx.erasure.events_naming(tenant, name), *_events_of(tx, tenant, name)})

    # Found by a reader, so that going through every event holds up no publisher.
    events, setup = deque(await store.read(find, is_long=True)), current.setup
    while len(events) > _STEP or await store.read(lambda tx: _are_large(tx, events)):
        oldest = list(islice(events, _STEP))
        for _ in range(await store.write(partial(_erase_some, setup, tenant, name, oldest, clock))):
            events.popleft()
    while await store.write(lambda tx: tx.sent_texts.delete_naming(tenant, name, _STEP)) == _STEP:
        pass
    versions = await store.write(partial(_erase, setup, tenant, name, events, clock), alone=True)
    for instance in map(setup.channels.__getitem__, setup.enabled_ids):
        addresses = {each.address_for(instance.id, instance.type) for each in versions}
        for address in filter(None, addresses):
            await instance.forget(address)
    while await delete_unused(store, clock.steady()):
        pass
    await store.scrub()


def _erasable(tx: Transaction, tenant: str, name: str) -> Recipient:
    person = tx.recipients.get(tenant, name)
    if person is None:
        raise NotFound("there is no such recipient")
    if person.from_config:
        raise Forbidden("this recipient is in the config file; remove them there first")
    return person


def _events_of(tx: Transaction, tenant: str, name: str) -> set[int]:
    return {*tx.erasure.events_reaching(tenant, name), *tx.erasure.events_by(tenant, name)}


def _are_large(tx: Transaction, events: Collection[int]) -> bool:
    return tx.events.fitting(list(events)) < len(events)


def _erase_some(
    setup: Setup, tenant: str, name: str, oldest: list[int], clock: Clock, tx: Transaction
) -> int:
    """Erase the person from as many of their oldest events as fit a step, and count those."""
    count = tx.events.fitting(oldest)
    _erase_from(tx, setup, tenant, name, oldest[:count], clock.now())
    return count


def _erase(
    setup: Setup, tenant: str, name: str, naming: Collection[int], clock: Clock, tx: Transaction
) -> list[Recipient]:
    """Delete all that is left of the person. Returns them with and without own addresses."""
    person = _erasable(tx, tenant, name)
    profile = tx.recipients.profiles(tenant, [name])[name]
    addresses = {
        address
        for fields in (profile.fields, tx.recipients.chosen(tenant, name))
        for address in fields.get("addresses", {}).values()
    }
    events = {*naming, *_events_of(tx, tenant, name)}
    _erase_from(
        tx, setup, tenant, name, events, clock.now(), tx.erasure.remove_from_targets(tenant, name)
    )
    tx.sent_texts.delete_naming(tenant, name)
    tx.questions.forget_answerer(tenant, name)
    tx.erasure.delete_person(tenant, name, addresses)
    tx.subjects.forget_viewer(tenant, name)
    return [person, replace(person, addresses=profile.fields.get("addresses", {}))]


def _erase_from(
    tx: Transaction,
    setup: Setup,
    tenant: str,
    name: str,
    events: Collection[int],
    now: float,
    meant_for_them: Collection[int] = (),
) -> None:
    """Erase the person from these events, and delete those that were only theirs."""
    if not (events := {*events, *meant_for_them}):
        return
    unsent = tx.erasure.unsent_deliveries(tenant, name, max(events))
    theirs = {*meant_for_them, *tx.erasure.delete_from_events(tenant, name, events)}
    lifecycle.pass_on_addresses(tx, [(each, each.address or "") for each in unsent], now)
    theirs |= {each for each in events if tx.erasure.remove_from_audience(each, name)}
    for event_id in theirs:
        tx.erasure.delete_event_if_unused(event_id)
    # What stood behind their deliveries may go now.
    for channel in setup.channels:
        tx.queue.wake(channel)
