"""Replaying and purging dead letters, a bounded step a transaction."""

from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple

from daemon.channels.instance import ChannelInstance
from daemon.loading import CurrentSetup
from daemon.model.delivery import SMALL_AUDIENCE, Delivery, Status
from daemon.queue.admission import Admission, entry_pool, push_subscriptions
from daemon.store import Store, Transaction
from daemon.store.dead_letters import DeadFilter
from daemon.store.queued_events import QueuedEvent

_STEP = 500


class Replay(NamedTuple):
    replayed: int
    left: int
    """Those whose queue is full, or whose channel or device is gone. They stay dead letters."""


class DeadLetterQueue:
    def __init__(self, store: Store, current: CurrentSetup, admission: Admission) -> None:
        self._store = store
        self._current = current
        self._admission = admission

    async def replay(self, wanted: DeadFilter) -> Replay:
        replayed, seen, after = 0, 0, 0
        # Or the replay would never end while new letters keep dying.
        newest = await self._store.read(lambda tx: tx.dead_letters.newest(wanted, None, 1))
        while newest and after < newest[0].id:
            letters = await self._store.write(partial(self._replay_step, wanted, after))
            if not letters:
                break
            replayed += sum(letter.status is Status.QUEUED for letter in letters)
            seen, after = seen + len(letters), letters[-1].id
        return Replay(replayed, seen - replayed)

    async def purge(self, wanted: DeadFilter) -> int:
        def step(tx: Transaction) -> int:
            ids = [letter.id for letter in tx.dead_letters.oldest(wanted, 0, _STEP)]
            tx.dead_letters.purge(ids)
            return len(ids)

        purged = 0
        while (count := await self._store.write(step)) == _STEP:
            purged += count
        return purged + count

    def _replay_step(self, wanted: DeadFilter, after: int, tx: Transaction) -> list[Delivery]:
        letters = tx.dead_letters.oldest(wanted, after, _STEP)
        by_place = sorted(letters, key=_place_of)
        for (event_id, channel, tenant), group in groupby(by_place, key=_place_of):
            instance = self._current.setup.enabled(channel)
            if instance is None:
                continue
            queued_event = QueuedEvent(channel, entry_pool(instance), tenant, event_id)
            revived = _readdress(tx, instance, list(group))
            if revived and self._admission.has_room(tx, instance, queued_event):
                for letter in revived:
                    letter.status, letter.reason, letter.finished_at = Status.QUEUED, None, None
                tx.addresses.switch_on((channel, letter.address or "") for letter in revived)
                tx.deliveries.save(revived)
                self._admission.enqueue(tx, instance, revived, bulk=len(revived) > SMALL_AUDIENCE)
        return letters


def _place_of(letter: Delivery) -> tuple[int, str, str]:
    return letter.event_id, letter.channel, letter.tenant


def _readdress(
    tx: Transaction, instance: ChannelInstance, letters: list[Delivery]
) -> list[Delivery]:
    """A mistyped address is mended on the recipient, so a replay goes to the one they have now."""
    if instance.to_devices:
        existing = push_subscriptions(tx, letters)
        return [letter for letter in letters if letter.id in existing]
    people = tx.recipients.get_many(letters[0].tenant, {letter.recipient for letter in letters})
    for letter in letters:
        person = people.get(letter.recipient)
        if address := person and person.address_for(instance.id, instance.type):
            with suppress(ValueError):
                checked = instance.check_address(address)
                if checked != letter.address:
                    letter.address, letter.progress = checked, None
    return letters
