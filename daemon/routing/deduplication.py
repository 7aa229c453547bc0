"""Keeps two channels of one type from both sending to one address."""

from collections.abc import Collection, Sequence
from functools import partial

from daemon.loading import Setup
from daemon.model.delivery import Delivery, Reason
from daemon.queue.decisions import Candidate, Decision, Refuse
from daemon.routing.audience import Audience


def deduplicate(
    setup: Setup, audience: Audience, decisions: Sequence[Decision], avoid: Collection[str] = ()
) -> list[Decision]:
    """Leave out standbys, and a second channel of a type to an address unless both are named.

    A refusal that is not about the address is kept once, however many devices it concerns.
    """
    if setup.has_alike_channels:
        standing_by = partial(_stands_by, setup, audience, avoid=avoid)
        decisions = [decision for decision in decisions if not standing_by(decision.candidate)]
        decisions = _once_for_each_type(audience, decisions)
    if Refuse not in map(type, decisions):
        return list(decisions)
    kept: dict[object, Decision] = {}
    for decision in decisions:
        draft = decision.candidate.delivery
        kept.setdefault((draft.recipient, draft.channel, decision.address), decision)
    return list(kept.values())


def _once_for_each_type(audience: Audience, decisions: Sequence[Decision]) -> list[Decision]:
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
    return [each for each in decisions if id(each.candidate.delivery) not in needless]


def _is_switched_off(decision: Decision) -> bool:
    return isinstance(decision, Refuse) and decision.reason is Reason.ADDRESS_OFF


def _stands_by(setup: Setup, audience: Audience, draft: Candidate, avoid: Collection[str]) -> bool:
    """Return whether the draft is on a standby that nobody named, whose primary has its address."""
    delivery, _, person, instance = draft
    unused = audience.unused_channels if person else ()
    primaries = set(setup.primaries_of(delivery.channel)).difference(avoid, unused)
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
