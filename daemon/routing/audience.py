"""Goes through the people that some targets reach, in the order of their ids, a page at a time."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from daemon.model.delivery import Delivery
from daemon.model.recipient import GROUP_PREFIX, Target
from daemon.store import Transaction


class AudienceMatch(NamedTuple):
    """One way in which a person is reached."""

    target: Target
    group: str | None
    """The group that the target names; `None` if it names the person."""


@dataclass
class Page:
    people: dict[str, list[AudienceMatch]] = field(default_factory=dict)
    is_last: bool = True


class Addressees:
    """Those whom an event speaks to, and so whose earlier deliveries it may replace or cancel."""

    def __init__(self, drafts: Collection[Delivery], people: Iterable[str] = ()) -> None:
        self.recipients = {*people, *(draft.recipient for draft in drafts)}
        self._own_channels = {draft.channel for draft in drafts if not draft.recipient}

    def __contains__(self, delivery: Delivery) -> bool:
        # A person is the same on every channel. Each channel's own addresses are someone else.
        if delivery.recipient:
            return delivery.recipient in self.recipients
        return delivery.channel in self._own_channels


def matches_for(
    draft: Delivery, targets: Sequence[Target], people: Mapping[str, list[AudienceMatch]]
) -> list[AudienceMatch]:
    """The ways that led to this draft."""
    matches = people.get(draft.recipient) or [
        AudienceMatch(t, None) for t in targets if t.to is None
    ]
    return [w for w in matches if w.target.channels is None or draft.channel in w.target.channels]


def audience_page(
    tx: Transaction, tenant: str, targets: Sequence[Target], after: str, limit: int
) -> Page:
    """Someone reached twice appears once, with both ways, since each page is a range of ids."""
    people: dict[str, list[AudienceMatch]] = {}
    for target in targets:
        for names, group in _next_people(tx, tenant, target, after, limit + 1):
            match = AudienceMatch(target, group)
            for person in names:
                people.setdefault(person, []).append(match)
    first = sorted(people)[:limit]
    return Page({person: people[person] for person in first}, is_last=len(people) <= limit)


def _next_people(
    tx: Transaction, tenant: str, target: Target, after: str, limit: int
) -> Iterator[tuple[Sequence[str], str | None]]:
    for name in target.to or ():
        if name.startswith(GROUP_PREFIX):
            named = name.removeprefix(GROUP_PREFIX)
            for group in tx.groups.with_nested(tenant, named):
                yield tx.groups.people(tenant, group, after, limit), named
        elif name > after:
            yield [name], None
