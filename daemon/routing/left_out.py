"""Says which channels were considered for each person and get no delivery, and why.

That is kept on one of the person's deliveries, so that a broadcast writes no more rows for it.
"""

from collections.abc import Collection, Iterable, Mapping

from daemon.channels.instance import ChannelInstance
from daemon.loading import Setup
from daemon.model.bare_address import is_bare
from daemon.model.delivery import LeftOut, Reason
from daemon.queue.decisions import Decision
from daemon.routing.audience import Audience


def channels_left_out(
    setup: Setup, audience: Audience, decisions: Iterable[Decision], avoid: Collection[str] = ()
) -> dict[str, LeftOut]:
    """Return them by person. The empty name stands for the channels' own addresses."""
    enabled = [setup.channels[name] for name in setup.enabled_ids if name not in avoid]
    if audience.only_devices or not enabled:
        return {}
    used: dict[str, set[str]] = {}
    for decision in decisions:
        draft = decision.candidate.delivery
        used.setdefault(draft.recipient, set()).add(draft.channel)
    found = {}
    for name, channels in used.items():
        missing = [each for each in enabled if each.id not in channels]
        if missing and (not name or (name in audience.people and not is_bare(name))):
            why = ((each.id, _reason(setup, audience, name, each)) for each in missing)
            found[name] = tuple((channel, reason) for channel, reason in why if reason)
    return found


def note_left_out(decisions: Iterable[Decision], left_out: Mapping[str, LeftOut]) -> None:
    """Put them on each person's last draft."""
    if left_out:
        last = {each.candidate.delivery.recipient: each.candidate.delivery for each in decisions}
        for name, draft in last.items():
            draft.left_out = left_out.get(name, ())


def _reason(setup: Setup, audience: Audience, name: str, channel: ChannelInstance) -> Reason | None:
    """Return `None` for a channel that was not meant for them, and so is not worth a line."""
    matches = audience.matches[name] if name else audience.own_addresses
    if not any(target.channels is None or channel.id in target.channels for target, _ in matches):
        return None
    if name and channel.id in audience.unused_channels:
        return None
    if not name:
        has_address = bool(channel.own_addresses)
    elif channel.to_devices:
        has_address = name in audience.devices
    else:
        has_address = bool(audience.people[name].address_for(channel.id, channel.type))
    if set(setup.primaries_of(channel.id)).difference(audience.unused_channels if name else ()):
        return Reason.STANDBY if has_address else None
    if has_address:
        return Reason.DUPLICATE
    return Reason.NO_ADDRESS if name else None
