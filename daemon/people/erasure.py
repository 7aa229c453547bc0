"""Deletes a person, with all that was only theirs."""

from collections import deque
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import islice

from daemon.attachments.deletion import delete_unused
from daemon.loading import CurrentSetup, Setup
from daemon.model.bare_address import is_bare
from daemon.model.clock import Clock
from daemon.model.errors import Forbidden, NotFound
from daemon.model.recipient import Recipient
from daemon.model.slices import slices
from daemon.queue import lifecycle
from daemon.store import Store, Transaction
from daemon.store.recipients import Profile

_STEP = 200


async def erase(store: Store, current: CurrentSetup, clock: Clock, tenant: str, name: str) -> None:
    """Delete the person, and have the store remove their bytes from its files.

    A long history goes first, in steps. The person goes last, so that it can be asked for again.
    """

    def find_bare(tx: Transaction) -> list[str]:
        """Find what was sent to their addresses without naming them, such as an invitation."""
        return tx.erasure.bare_names(tenant, _addresses_of(tx, _erasable(tx, tenant, name)))

    for bare in await store.read(find_bare, is_long=True):
        await _erase_name(store, current.setup, clock, tenant, bare)
    await _erase_name(store, current.setup, clock, tenant, name)
    while await delete_unused(store, clock.steady()):
        pass
    await store.scrub()


async def _erase_name(store: Store, setup: Setup, clock: Clock, tenant: str, name: str) -> None:
    def find(tx: Transaction) -> list[int]:
        return sorted({*tx.erasure.events_naming(tenant, name), *_events_of(tx, tenant, name)})

    # Found by a reader, so that going through every event holds up no publisher.
    events = deque(await store.read(find, is_long=True))
    while len(events) > _STEP or await store.read(lambda tx: _are_large(tx, events)):
        oldest = list(islice(events, _STEP))
        for _ in range(await store.write(partial(_erase_some, setup, tenant, name, oldest, clock))):
            events.popleft()
    while await store.write(lambda tx: tx.sent_texts.delete_naming(tenant, name, _STEP)) == _STEP:
        pass
    seen_up_to = await _erase_feedback(store, tenant, name)

    def finish(tx: Transaction) -> list[Recipient]:
        versions = _erase(setup, tenant, name, events, clock, tx)
        tx.feedback.delete(tx.feedback.about(tenant, name, after=seen_up_to))
        return versions

    versions = await store.write(finish, alone=True)
    for instance in map(setup.channels.__getitem__, setup.enabled_ids):
        addresses = {each.address_for(instance.id, instance.type) for each in versions}
        for address in filter(None, addresses):
            await instance.forget(address)


async def _erase_feedback(store: Store, tenant: str, name: str) -> int:
    """Delete the person's entries, and return the id up to which that is done."""
    ids, newest = await store.read(
        lambda tx: (tx.feedback.about(tenant, name), tx.feedback.newest()), is_long=True
    )
    for some in slices(ids, 10 * _STEP):
        await store.write(partial(lambda ids, tx: tx.feedback.delete(ids), some))
    return newest


def _addresses_of(tx: Transaction, person: Recipient) -> set[str]:
    """Return all their addresses, also those that their own choice hides."""
    profiles = tx.recipients.profiles(person.tenant, [person.id]).values()
    given = (address for each in profiles for address in each.fields.get("addresses", {}).values())
    return {*person.addresses.values(), *given}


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
    if is_bare(name):
        person = tx.recipients.get_many(tenant, [name])[name]
    else:
        person = _erasable(tx, tenant, name)
    profile = tx.recipients.profiles(tenant, [name]).get(name, Profile({}))
    addresses = _addresses_of(tx, person)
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
