"""Pairs an audience with channels and devices. It decides nothing else, and writes nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from daemon.channels.instance import ChannelInstance
from daemon.loading import Setup
from daemon.model.delivery import DEVICE_PREFIX, INBOX, Delivery, Reason
from daemon.model.event import Event
from daemon.model.recipient import Device, Recipient
from daemon.queue.eligibility import Candidate, Decision, Refuse
from daemon.routing.audience import Audience, AudienceMatch
from daemon.store import Transaction

_Pair = tuple[str, str | None, tuple[str, ...]]
"""A channel, the device or own address on it if there is one, and the groups that led there."""


def draft_deliveries(
    tx: Transaction,
    setup: Setup,
    event: Event,
    audience: Audience,
    step: int = 0,
    avoid: Collection[str] = (),
) -> list[Candidate]:
    """Return a draft for each person and channel, each device, and each own address."""
    has_push = any(instance.to_devices for instance in setup.channels.values())
    devices = tx.devices.of_recipients(event.tenant, audience.people) if has_push else {}
    pairs = {
        name: _pairs_of_person(setup, audience.people.get(name), matches, devices.get(name, ()))
        for name, matches in audience.matches.items()
    }
    pairs[""] = _pairs_of_own_addresses(setup, audience.own_addresses)
    subject = event.subject and event.subject.key
    drafts = [
        Candidate(
            Delivery(
                0,
                event.tenant,
                event.id,
                channel,
                name,
                address,
                step=step,
                via=via,
                subject=subject,
            ),
            event,
            audience.people.get(name),
            setup.channels.get(channel),
        )
        for name in pairs
        for channel, address, via in pairs[name]
        if channel not in avoid
    ]
    return [draft for draft in drafts if not _stands_by(setup, audience, draft, avoid)]


def without_repeats(audience: Audience, decisions: Sequence[Decision]) -> list[Decision]:
    """Leave out what two channels of one type would send to one address, unless both are named.

    A refusal that is not about the address is kept once, however many devices it concerns.
    """
    if len(decisions) < 2:
        return list(decisions)
    by_destination: dict[object, list[Delivery]] = {}
    # Where the address is switched off comes last, since the first is chosen.
    for candidate, address, *_ in sorted(decisions, key=_is_switched_off):
        if candidate.instance and address and not _has_label(candidate):
            destination = candidate.instance.type, address
            by_destination.setdefault(destination, []).append(candidate.delivery)
    needless: set[int] = set()
    for drafts in by_destination.values():
        if len(drafts) > 1:
            named = {draft.channel for draft in drafts if _is_named(audience, draft)}
            chosen = named or {drafts[0].channel}
            needless.update(id(draft) for draft in drafts if draft.channel not in chosen)
    kept: dict[object, Decision] = {}
    for decision in decisions:
        if id(draft := decision.candidate.delivery) not in needless:
            kept.setdefault((draft.recipient, draft.channel, decision.address), decision)
    return list(kept.values())


def _is_switched_off(decision: Decision) -> bool:
    return isinstance(decision, Refuse) and decision.reason is Reason.ADDRESS_OFF


def _pairs_of_person(
    setup: Setup,
    person: Recipient | None,
    matches: Sequence[AudienceMatch],
    devices: Sequence[Device],
) -> Iterator[_Pair]:
    vias: dict[str, tuple[str, ...]] = {}
    for target, group in matches:
        channels = target.channels
        for channel in (
            _reachable(setup.channels, person, devices) if channels is None else channels
        ):
            if channel not in vias or group is None:
                vias[channel] = () if group is None else (group,)
            elif vias[channel]:  # Else they were named, and no group matters.
                vias[channel] = tuple(sorted({*vias[channel], group}))
    for channel, via in vias.items():
        if devices and channel in setup.channels and setup.channels[channel].to_devices:
            yield from ((channel, f"{DEVICE_PREFIX}{device.id}", via) for device in devices)
        else:
            yield channel, None, via


def _reachable(
    instances: Mapping[str, ChannelInstance], person: Recipient | None, devices: Sequence[Device]
) -> Iterator[str]:
    """Yield the channels on which a person has an address or a device, and the inbox."""
    if person:
        for each in instances.values():
            if devices if each.to_devices else person.address_for(each.id, each.type):
                yield each.id
    yield INBOX


def _pairs_of_own_addresses(setup: Setup, matches: Sequence[AudienceMatch]) -> Iterator[_Pair]:
    own = {name: each.own_addresses for name, each in setup.channels.items() if each.own_addresses}
    channels = (c for t, _ in matches for c in (own if t.channels is None else t.channels))
    for channel in dict.fromkeys(channels):
        addresses: Sequence[str | None] = own.get(channel) or [None]
        yield from ((channel, address, ()) for address in addresses)


def _stands_by(setup: Setup, audience: Audience, draft: Candidate, avoid: Collection[str]) -> bool:
    """Return whether the draft is on a standby that nobody named, whose primary has its address."""
    delivery, _, person, instance = draft
    primaries = [name for name in setup.primaries_of(delivery.channel) if name not in avoid]
    if not (primaries and instance) or _has_label(draft) or _is_named(audience, delivery):
        return False
    matches = audience.matches.get(delivery.recipient) or audience.own_addresses
    for primary in map(setup.channels.__getitem__, primaries):
        if any(target.channels is None or primary.id in target.channels for target, _ in matches):
            if person is None:
                is_same = delivery.address in primary.own_addresses
            else:
                theirs = person.address_for(primary.id, primary.type)
                is_same = theirs == person.address_for(instance.id, instance.type)
            if is_same:
                return True
    return False


def _is_named(audience: Audience, draft: Delivery) -> bool:
    targets = (match.target for match in audience.matches_of(draft))
    return any(target.channels is not None and not target.channels_implied for target in targets)


def _has_label(draft: Candidate) -> bool:
    """Return whether its address means something only on its own channel."""
    instance = draft.instance
    if instance is None or instance.channel.addresses_are_labels:
        return True
    return not (draft.delivery.recipient or instance.settings.to)
