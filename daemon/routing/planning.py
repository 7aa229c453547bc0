"""Drafts an event's deliveries. It writes nothing, so `explain` runs the very same code."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from daemon.loading import Setup
from daemon.model.delivery import DEVICE_PREFIX, INBOX, Delivery, Reason, Status
from daemon.model.event import Event
from daemon.model.recipient import Device, Recipient, Target
from daemon.routing.audience import AudienceMatch
from daemon.routing.eligibility import Eligibility, Skip
from daemon.store import Transaction


class Planner:
    def __init__(
        self, tx: Transaction, setup: Setup, event: Event, now: float, step: int = 0
    ) -> None:
        self._step = step
        self._tx = tx
        self._setup = setup
        self._event = event
        self._now = now
        self._eligibility = Eligibility(setup, event)
        self.people: Mapping[str, Recipient] = {}
        """Those of the audience who exist, once `draft` has run."""

    def draft(
        self, targets: Sequence[Target], audience: Mapping[str, list[AudienceMatch]]
    ) -> list[Delivery]:
        """For these people, and for the own addresses of those targets that have no `to`."""
        tx, tenant = self._tx, self._event.tenant
        self.people = tx.recipients.get_many(tenant, audience)
        has_push = any(instance.to_devices for instance in self._setup.channels.values())
        devices = tx.devices.of_recipients(tenant, self.people) if has_push and self.people else {}
        drafts = [
            draft
            for name, matches in audience.items()
            for draft in self._for_person(name, matches, devices.get(name, []))
        ]
        drafts += self._for_own_addresses([target for target in targets if target.to is None])
        skip_switched_off(tx, drafts, self._now)
        return _one_for_each_address(drafts)

    def _for_person(
        self, name: str, matches: list[AudienceMatch], devices: list[Device]
    ) -> Iterator[Delivery]:
        person = self.people.get(name)
        vias: dict[str, tuple[str, ...]] = {}
        for target, group in matches:
            channels = target.channels
            for channel in self._reachable(person, devices) if channels is None else channels:
                if channel not in vias or group is None:
                    vias[channel] = () if group is None else (group,)
                elif vias[channel]:  # Else they were named, and no group matters.
                    vias[channel] = tuple(sorted({*vias[channel], group}))
        for channel, via in vias.items():
            for address in self._addresses(person, channel, devices):
                yield self._draft(channel, name, address, via)

    def _reachable(self, person: Recipient | None, devices: list[Device]) -> Iterator[str]:
        for instance in self._setup.channels.values() if person else ():
            if (
                devices
                if instance.to_devices
                else person and person.address_for(instance.id, instance.type)
            ):
                yield instance.id
        yield INBOX

    def _addresses(
        self, person: Recipient | None, channel: str, devices: list[Device]
    ) -> Sequence[str | Skip]:
        if skip := self._eligibility.of_person(person, channel):
            return [skip]
        assert person
        if channel != INBOX and self._setup.channels[channel].to_devices:
            return [f"{DEVICE_PREFIX}{device.id}" for device in devices] or [
                Skip(Reason.NO_ADDRESS)
            ]
        return [self._eligibility.address_of(person, channel)]

    def _for_own_addresses(self, targets: Collection[Target]) -> Iterator[Delivery]:
        instances = self._setup.channels
        with_own = [channel for channel in instances if instances[channel].own_addresses]
        named = (c for t in targets for c in (with_own if t.channels is None else t.channels))
        for channel in dict.fromkeys(named):
            addresses: Sequence[str | Skip] = [Skip(Reason.NO_ADDRESS)]
            if skip := self._eligibility.of_channel(channel):
                addresses = [skip]
            elif channel in with_own:
                addresses = instances[channel].own_addresses
            yield from (self._draft(channel, "", address, ()) for address in addresses)

    def _draft(
        self, channel: str, name: str, address: str | Skip, via: tuple[str, ...]
    ) -> Delivery:
        event = self._event
        subject = event.subject and event.subject.key
        draft = Delivery(
            0, event.tenant, event.id, channel, name, step=self._step, via=via, subject=subject
        )
        if isinstance(address, Skip):
            draft.end(Status.SKIPPED, address.reason, self._now, address.detail)
        else:
            draft.address = address
        return draft


def skip_switched_off(tx: Transaction, deliveries: Collection[Delivery], now: float) -> None:
    going = [d for d in deliveries if d.status is Status.QUEUED and d.channel != INBOX]
    states = tx.addresses.states({delivery.address or "" for delivery in going})
    for delivery in going if states else ():
        state = states.get((delivery.channel, delivery.address or ""))
        if state and state.off_since is not None:
            delivery.end(Status.SKIPPED, Reason.ADDRESS_OFF, now, state.off_detail or "")


def _one_for_each_address(drafts: list[Delivery]) -> list[Delivery]:
    unique: dict[object, Delivery] = {}
    for draft in drafts:
        unique.setdefault((draft.channel, draft.address) if draft.address else id(draft), draft)
    return list(unique.values())
