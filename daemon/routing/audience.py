"""Finds the people that some targets reach, in the order of their ids, a page at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from daemon.config.snapshot import Config
from daemon.model.delivery import Delivery
from daemon.model.recipient import GROUP_PREFIX, Recipient, Target
from daemon.store import Transaction


class AudienceMatch(NamedTuple):
    """One way in which a person is reached."""

    target: Target
    group: str | None
    """The group that the target names; `None` if it names the person."""


class Audience(NamedTuple):
    """A page of an event's audience."""

    matches: Mapping[str, Sequence[AudienceMatch]]
    """By name. A mistyped person or group is here too, so that history records it."""
    people: Mapping[str, Recipient]
    """Those of them who exist."""
    own_addresses: Sequence[AudienceMatch]
    """The targets that name nobody. They are on the first page."""
    is_last: bool
    is_throttled: bool
    """Some target is over its route's throttle."""

    def matches_of(self, draft: Delivery) -> list[AudienceMatch]:
        """Return the matches that led to a draft."""
        matches = self.matches[draft.recipient] if draft.recipient else self.own_addresses
        return [
            m for m in matches if m.target.channels is None or draft.channel in m.target.channels
        ]


def audience_page(
    tx: Transaction,
    config: Config,
    tenant: str,
    targets: Sequence[Target],
    after: str,
    limit: int,
) -> Audience:
    """Return the next page. Someone who is reached twice appears once, with both matches."""
    found: dict[str, list[AudienceMatch]] = {}
    for target in targets:
        for names, group in _next_names(tx, config, tenant, target, after, limit + 1):
            match = AudienceMatch(target, group)
            for name in names:
                found.setdefault(name, []).append(match)
    matches = {name: found[name] for name in sorted(found)[:limit]}
    own = [AudienceMatch(target, None) for target in targets if target.to is None and not after]
    people, is_throttled = tx.recipients.get_many(tenant, matches), any(t.storm for t in targets)
    return Audience(matches, people, own, len(found) <= limit, is_throttled)


def unknown_names(
    tx: Transaction, config: Config, tenant: str, targets: Sequence[Target], first_page: Audience
) -> tuple[str, ...]:
    """Return the names in these targets or on the page that are neither a person nor a group."""
    names = [name for target in targets for name in target.to or ()]
    unknown = first_page.matches.keys() - first_page.people.keys()
    if unseen := {name for name in names if name not in first_page.matches}:
        people = {name for name in unseen if not _is_group(tx, config, tenant, name)}
        unknown |= people - tx.recipients.existing(tenant, people)
    if not unknown:
        return ()
    return tuple(dict.fromkeys(name for name in (*names, *sorted(unknown)) if name in unknown))


def _next_names(
    tx: Transaction, config: Config, tenant: str, target: Target, after: str, limit: int
) -> Iterator[tuple[Sequence[str], str | None]]:
    for name in target.to or ():
        if _is_group(tx, config, tenant, name):
            named = name.removeprefix(GROUP_PREFIX)
            for group in tx.groups.with_nested(tenant, named):
                inner = GROUP_PREFIX + group
                if group == named or _is_group(tx, config, tenant, inner):
                    yield tx.groups.people(tenant, group, after, limit), named
                elif inner > after:
                    yield [inner], named
        elif name > after:
            yield [name], None


def _is_group(tx: Transaction, config: Config, tenant: str, name: str) -> bool:
    """Return whether a name is that of a group that the config declares, or that has members."""
    if not name.startswith(GROUP_PREFIX):
        return False
    declared = config.groups.get(group := name.removeprefix(GROUP_PREFIX))
    return bool(declared and declared.tenant == tenant) or tx.groups.has_members(tenant, group)
