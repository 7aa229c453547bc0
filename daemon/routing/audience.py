"""Finds the people that some targets reach, in the order of their ids, a page at a time.

A page is bounded in people, and in the rows that it reads and leads to.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from daemon.config.snapshot import Config
from daemon.loading import Setup
from daemon.loading.tenant_channels import channels_of_tenant
from daemon.model.delivery import SMALL_AUDIENCE, Delivery
from daemon.model.recipient import GROUP_PREFIX, Device, Recipient, Target
from daemon.store import Transaction

DEVICES_A_PAGE = 1000
_DELIVERIES_A_PAGE = 1500
_MEMBERS_A_PAGE = 5000
_PARTIES_A_PAGE = 300
# It sorts before every character of a name. A cursor that stops among someone's devices has it too.
_AFTER = "\x01"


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
    devices: Mapping[str, Sequence[Device]]
    own_addresses: Sequence[AudienceMatch]
    """The targets that name nobody. They are on the first page."""
    cursor: str
    """Where the next page starts; empty if this is the last."""
    is_throttled: bool
    """Some target is over its route's throttle."""
    only_devices: bool = False
    """It holds further devices of the last page's person, who has had all else."""
    unused_channels: frozenset[str] = frozenset()
    """Those that do not serve the tenant."""
    unknown: tuple[str, ...] = ()
    """Only on a `first_page`: the `unknown_names` of its targets."""

    @property
    def is_last(self) -> bool:
        return not self.cursor

    def matches_of(self, draft: Delivery) -> list[AudienceMatch]:
        """Return the matches that led to a draft."""
        matches = self.matches[draft.recipient] if draft.recipient else self.own_addresses
        return [
            m for m in matches if m.target.channels is None or draft.channel in m.target.channels
        ]

    def before(self, name: str) -> "Audience":
        """Return it ending before this person, or after them if they are the first."""
        kept = [each for each in self.matches if each < name] or list(self.matches)[:1]
        if len(kept) == len(self.matches):
            return self
        return self._replace(matches={each: self.matches[each] for each in kept}, cursor=kept[-1])

    def part(self, names: Sequence[str]) -> "Audience":
        """Return it with only these people. The empty name stands for the own addresses."""
        return self._replace(
            matches={name: self.matches[name] for name in names if name},
            own_addresses=self.own_addresses if "" in names else (),
        )


def audience_page(
    tx: Transaction,
    setup: Setup,
    tenant: str,
    targets: Sequence[Target],
    after: str,
    limit: int,
    most_devices: int = DEVICES_A_PAGE,
) -> Audience:
    """Return the next page. Someone who is reached twice appears once, with both matches."""
    name, _, device = after.partition(_AFTER)
    serving = channels_of_tenant(tx, setup, tenant)
    targets = list(map(serving.applied_to, targets))
    widest = max((channels_of(setup, target) for target in targets), default=1)
    limit = 1 if device else min(limit, max(_DELIVERIES_A_PAGE // widest, 1))
    start = name if device else name + _AFTER
    matches, cursor = _next_matches(tx, setup.config, tenant, targets, start, limit)
    only_devices = bool(device) and name in matches
    found = []
    if setup.has_push:
        after_id = int(device) if only_devices else 0
        found = tx.devices.page(tenant, matches, after_id, most_devices + 1)
    if len(found) > most_devices:
        # Cut between two people if possible, so that only a first one is ever split.
        beyond = found.pop().recipient
        if earlier := [each for each in matches if each < beyond]:
            matches, cursor = {each: matches[each] for each in earlier}, earlier[-1]
        else:
            matches, cursor = {beyond: matches[beyond]}, f"{beyond}{_AFTER}{found[-1].id}"
    devices: dict[str, list[Device]] = {}
    for each in found:
        devices.setdefault(each.recipient, []).append(each)
    own = [AudienceMatch(target, None) for target in targets if target.to is None and not after]
    people, too_large = tx.recipients.get_some(tenant, matches)
    is_throttled = any(target.storm for target in targets)
    page = Audience(
        matches, people, devices, own, cursor, is_throttled, only_devices, serving.unused
    )
    return page.before(too_large) if too_large else page


def first_page(tx: Transaction, setup: Setup, tenant: str, targets: Sequence[Target]) -> Audience:
    """Return the page that holds all of a small audience. Most events go to one seen before."""

    def load() -> Audience:
        page = audience_page(tx, setup, tenant, targets, "", SMALL_AUDIENCE)
        return page._replace(unknown=unknown_names(tx, setup.config, tenant, targets, page))

    return tx.cached((setup.token, tenant, *targets), load)


def channels_of(setup: Setup, target: Target) -> int:
    """Return on how many channels a target may reach one person."""
    return len(setup.channels) + 1 if target.channels is None else max(len(target.channels), 1)


def unknown_names(
    tx: Transaction, config: Config, tenant: str, targets: Sequence[Target], page: Audience
) -> tuple[str, ...]:
    """Return the names in these targets or on the page that are neither a person nor a group."""
    names = [name for target in targets for name in target.to or ()]
    unknown = page.matches.keys() - page.people.keys()
    if unseen := {name for name in names if name not in page.matches}:
        groups = _existing_groups(tx, config, tenant, groups_in(unseen))
        people = unseen - {GROUP_PREFIX + group for group in groups}
        unknown |= people - tx.recipients.existing(tenant, people)
    if not unknown:
        return ()
    return tuple(dict.fromkeys(name for name in (*names, *sorted(unknown)) if name in unknown))


def groups_in(names: Iterable[str]) -> set[str]:
    return {name.removeprefix(GROUP_PREFIX) for name in names if name.startswith(GROUP_PREFIX)}


def _next_matches(
    tx: Transaction, config: Config, tenant: str, targets: Sequence[Target], start: str, limit: int
) -> tuple[dict[str, list[AudienceMatch]], str]:
    """Return the matches of the first names from `start` on, and the last if more follow."""
    found: dict[str, list[AudienceMatch]] = {}
    groups: dict[str, list[AudienceMatch]] = {}
    for name, is_group, match in _entries(tx, config, tenant, targets):
        if is_group:
            groups.setdefault(name, []).append(match)
        elif name >= start:
            found.setdefault(name, []).append(match)
    # One person can be in every group twice, by the config and by the API, and must still fit.
    most = max(min((limit + 1) * len(groups), _MEMBERS_A_PAGE), 2 * len(groups) + 1)
    members = tx.groups.people(tenant, groups, start, most) if groups else []
    for name, group in dict.fromkeys(members):
        found.setdefault(name, []).extend(groups[group])
    ends = [members[-1][0]] if len(members) == most else []
    for target in (each for each in targets if each.thread and each.to == ()):
        parties = tx.threads.parties(target.thread or 0, start, _PARTIES_A_PAGE)
        ends += [parties[-1][0]] if len(parties) == _PARTIES_A_PAGE else []
        for name, channel in parties:
            own = target._replace(to=(name,), channels=(channel,))
            found.setdefault(name, []).append(AudienceMatch(own, None))
    names = sorted(found)
    # Of the last one in a list that was cut short, and of all after them, groups may be missing.
    whole = names[: bisect_left(names, min(ends))] if ends else names
    kept = whole[:limit]
    return {name: found[name] for name in kept}, kept[-1] if len(kept) < len(names) else ""


def _entries(
    tx: Transaction, config: Config, tenant: str, targets: Sequence[Target]
) -> Iterator[tuple[str, bool, AudienceMatch]]:
    """Yield each person and each group, nested ones too, with whether it is a group."""
    named = groups_in(name for target in targets for name in target.to or ())
    nested = tx.groups.with_nested(tenant, named) if named else {}
    existing = _existing_groups(tx, config, tenant, named.union(*nested.values()))
    for target in targets:
        direct = AudienceMatch(target, None)
        for name in dict.fromkeys(target.to or ()):
            group = name.removeprefix(GROUP_PREFIX)
            if group == name or group not in existing:
                yield name, False, direct
                continue
            match = AudienceMatch(target, group)
            for inner in nested[group]:
                is_group = inner in existing
                yield inner if is_group else GROUP_PREFIX + inner, is_group, match


def _existing_groups(tx: Transaction, config: Config, tenant: str, groups: set[str]) -> set[str]:
    """Return those that the config declares, or that have members."""
    declared = {g for g in groups if g in config.groups and config.groups[g].tenant == tenant}
    return declared | tx.groups.with_members(tenant, groups - declared)
