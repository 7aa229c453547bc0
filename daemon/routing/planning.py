"""Pairs an audience with channels and devices. It decides nothing else, and writes nothing."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from daemon.channels.instance import ChannelInstance
from daemon.loading import Setup
from daemon.model.bare_address import is_bare
from daemon.model.delivery import DEVICE_PREFIX, INBOX, Delivery
from daemon.model.event import Event, UpdateKind
from daemon.model.recipient import Device, Recipient
from daemon.queue.decisions import Candidate
from daemon.routing.audience import Audience, AudienceMatch

_Pair = tuple[str, str | None, tuple[str, ...]]
"""A channel, the device or own address on it if there is one, and the groups that led there."""


def draft_deliveries(
    setup: Setup,
    event: Event,
    audience: Audience,
    step: int = 0,
    avoid: Collection[str] = (),
) -> list[Candidate]:
    """Return a draft for each person and channel, each device, and each own address."""
    tenant, people, instances = event.tenant, audience.people, setup.channels
    devices = audience.devices
    serving: Collection[ChannelInstance] = instances.values()
    if unused := audience.unused_channels:
        serving = [each for each in serving if each.id not in unused]
    subject, drafts = event.subject and event.subject.key, []

    # Such a notice stands beside its thread: it replaces nothing, and nothing replaces it.
    thread = None if event.update_kind is UpdateKind.PARTLY_RESOLVED else event.thread

    def add(name: str, person: Recipient | None, pairs: Iterable[_Pair]) -> None:
        for channel, address, via in pairs:
            if channel not in avoid and (address or not audience.only_devices):
                draft = Delivery(0, tenant, event.id, channel, name, address)
                draft.step, draft.via, draft.subject, draft.thread = step, via, subject, thread
                drafts.append(Candidate(draft, event, person, instances.get(channel)))

    for name, matches in audience.matches.items():
        person = people.get(name)
        theirs = devices.get(name, ())
        add(name, person, _pairs_of_person(setup, serving, person, matches, theirs))
    if audience.own_addresses:
        add("", None, _pairs_of_own_addresses(setup, audience.own_addresses))
    return drafts


def _pairs_of_person(
    setup: Setup,
    serving: Collection[ChannelInstance],
    person: Recipient | None,
    matches: Sequence[AudienceMatch],
    devices: Sequence[Device],
) -> Iterator[_Pair]:
    groups_by_channel: dict[str, list[str]] = {}
    everywhere: tuple[str, ...] = ()
    for target, group in matches:
        if (channels := target.channels) is None:
            channels = everywhere = everywhere or tuple(_reachable(serving, person, devices))
        for channel in channels:
            groups_by_channel.setdefault(channel, []).append(group or "")
    for channel, groups in groups_by_channel.items():
        # If they were named, no group matters.
        via = () if "" in groups else tuple(sorted(set(groups)) if groups[1:] else groups)
        if devices and channel in setup.channels and setup.channels[channel].to_devices:
            yield from ((channel, f"{DEVICE_PREFIX}{device.id}", via) for device in devices)
        else:
            yield channel, None, via


def _reachable(
    instances: Iterable[ChannelInstance], person: Recipient | None, devices: Sequence[Device]
) -> Iterator[str]:
    """Yield the channels on which a person has an address or a device, and the inbox."""
    if person:
        for each in instances:
            if devices if each.to_devices else person.address_for(each.id, each.type):
                yield each.id
    if not (person and is_bare(person.id)):
        yield INBOX


def _pairs_of_own_addresses(setup: Setup, matches: Sequence[AudienceMatch]) -> Iterator[_Pair]:
    own = {name: each.own_addresses for name, each in setup.channels.items() if each.own_addresses}
    channels = (c for t, _ in matches for c in (own if t.channels is None else t.channels))
    for channel in dict.fromkeys(channels):
        addresses: Sequence[str | None] = own.get(channel) or [None]
        yield from ((channel, address, ()) for address in addresses)
