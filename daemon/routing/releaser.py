"""Lets held deliveries go when their time has come, alone or as digests."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from daemon.loading import CurrentSetup, format_of
from daemon.model.bus import HOLDS
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, Delivery, Hold, Reason, Status
from daemon.model.event import Event
from daemon.model.quiet_hours import quiet_hold
from daemon.model.recipient import Recipient
from daemon.queue.admission import device_id
from daemon.queue.worker import Worker
from daemon.routing.eligibility import Eligibility, Skip
from daemon.routing.escalation import skip_if_read
from daemon.routing.planning import skip_switched_off
from daemon.routing.router import Router
from daemon.store import Store, Transaction
from daemon.store.holds import Held

_STEP = 200
_LARGEST_DIGEST = 10_000
_ROWS_A_STEP = 1000


class Releaser(Worker):
    def __init__(self, store: Store, current: CurrentSetup, router: Router, clock: Clock) -> None:
        super().__init__("held deliveries", clock, store.bus, HOLDS)
        self._store = store
        self._current = current
        self._router = router

    async def step(self) -> float:
        next_due = await self._store.write(self._release)
        return math.inf if next_due is None else next_due - self._clock.now()

    def _release(self, tx: Transaction) -> float | None:
        now = self._clock.now()
        leaving = list(_leaving_together(tx, tx.holds.due(now, _STEP), now))
        # One admission for each event, however many people it was held for.
        by_event: dict[tuple[int, bool], list[Delivery]] = {}
        events: dict[int, Event] = {}
        for group in leaving:
            deliveries = [delivery for delivery, _ in group]
            events |= tx.events.get_many({d.event_id for d in deliveries} - events.keys())
            tx.holds.remove(delivery.id for delivery in deliveries)
            person = tx.recipients.get(deliveries[0].tenant, deliveries[0].recipient)
            for delivery in deliveries:
                self._check_again(tx, delivery, events[delivery.event_id], person, now)
            skip_switched_off(tx, deliveries, now)
            bulk = any(hold.bulk for _, hold in group)
            self._hold_if_quiet(tx, deliveries, events, person, bulk=bulk)
            for delivery in self._merged(tx, deliveries, events, person):
                by_event.setdefault((delivery.event_id, bulk), []).append(delivery)
        for (event_id, bulk), deliveries in sorted(by_event.items()):
            self._router.enqueue(tx, events[event_id], deliveries, bulk=bulk)
        return tx.holds.next_due()

    def _check_again(
        self,
        tx: Transaction,
        delivery: Delivery,
        event: Event,
        person: Recipient | None,
        now: float,
    ) -> None:
        found = self._address_now(tx, delivery, Eligibility(self._current.setup, event), person)
        if isinstance(found, Skip):
            # As a dead letter it can be replayed, should the channel come back.
            status = Status.DEAD if found.reason is Reason.CHANNEL_REMOVED else Status.SKIPPED
            delivery.end(status, found.reason, now, found.detail)
        else:
            delivery.status, delivery.reason = Status.QUEUED, None
            delivery.address, delivery.detail = found, ""
            skip_if_read(tx, event.id, [delivery], now)

    def _hold_if_quiet(
        self,
        tx: Transaction,
        deliveries: list[Delivery],
        events: Mapping[int, Event],
        person: Recipient | None,
        *,
        bulk: bool,
    ) -> None:
        zone, now = self._current.setup.config.server.timezone, self._clock.now()
        for delivery in deliveries:
            hold = quiet_hold(person, events[delivery.event_id].priority, zone, now)
            if hold and delivery.status is Status.QUEUED and delivery.channel != INBOX:
                delivery.hold(Reason.QUIET_HOURS, hold)
                tx.holds.add([(delivery, hold)], bulk=bulk)

    def _address_now(
        self,
        tx: Transaction,
        delivery: Delivery,
        eligibility: Eligibility,
        person: Recipient | None,
    ) -> str | Skip:
        channel, address = delivery.channel, delivery.address or ""
        if not delivery.recipient:
            if skip := eligibility.of_channel(channel):
                return skip
            is_own = address in self._current.setup.channels[channel].own_addresses
            return address if is_own else Skip(Reason.NO_ADDRESS)
        if skip := eligibility.of_person(person, channel):
            return skip
        assert person
        if delivery.via and tx.groups.containing(person.tenant, person.id).isdisjoint(delivery.via):
            return Skip(Reason.LEFT_AUDIENCE)
        if device := device_id(address):
            return address if tx.devices.subscriptions([device]) else Skip(Reason.NO_ADDRESS)
        return eligibility.address_of(person, channel)

    def _merged(
        self,
        tx: Transaction,
        deliveries: list[Delivery],
        events: Mapping[int, Event],
        person: Recipient | None,
    ) -> list[Delivery]:
        """What is left to send off once those that can have been made into a digest."""
        going = [delivery for delivery in deliveries if delivery.status is Status.QUEUED]
        if len(going) < 2:
            return deliveries
        renderer = self._current.renderer
        render_data = tx.render_data(
            going[0].tenant, [events[delivery.event_id] for delivery in going]
        )
        language = self._current.setup.channels[going[0].channel].settings.language
        user_locale = renderer.user_locale(person, render_data.tenant, language)
        # One that cannot be rendered goes alone, to die with its reason and be replayed.
        channel_format = format_of(self._current.setup.channels[going[0].channel])
        parts = [
            d
            for d in going
            if renderer.digest_size(events[d.event_id], render_data, user_locale, channel_format)
        ]
        if len(parts) < 2:
            return deliveries
        newest = max(parts, key=lambda delivery: delivery.event_id)
        digest = replace(newest, id=0, is_digest=True, subject=None)
        tx.deliveries.save([digest])
        for part in parts:
            part.status, part.digest_id = Status.MERGED, digest.id
        return [*deliveries, digest]


def _deadline(hold: Hold) -> float:
    return min(hold.release_at + hold.patience, hold.latest)


def _leaving_together(tx: Transaction, due: list[Held], now: float) -> Iterator[list[Held]]:
    seen: set[int] = set()
    for delivery, hold in due:
        if delivery.id in seen:
            continue
        if hold.digest_key is None:
            yield [(delivery, hold)]
            continue
        group = tx.holds.of_digest(delivery, hold.digest_key)
        seen.update(member.id for member, _ in group)
        settled = [(member, its) for member, its in group if its.release_at <= now]
        deadline = min((_deadline(its) for _, its in settled), default=now)
        if soon := [its.release_at for _, its in group if now < its.release_at <= deadline]:
            # Those yet to settle are put off too, or each would have the whole group read again.
            until = max(soon)
            tx.holds.look_again_at(
                {d.id: min(until, _deadline(its)) for d, its in group if its.release_at <= until}
            )
        elif settled:
            yield settled[:_LARGEST_DIGEST]
        else:  # The clock was set back.
            tx.holds.look_again_at({delivery.id: hold.release_at})
        if len(seen) >= _ROWS_A_STEP:
            return
