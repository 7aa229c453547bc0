"""Says which of several channels of one type serves a tenant."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from daemon.config.problems import unknown
from daemon.config.snapshot import Config
from daemon.model.recipient import Target
from daemon.store import Transaction

if TYPE_CHECKING:
    from daemon.loading.setup import Setup


class TenantChannels(NamedTuple):
    substitutes: Mapping[str, str] = MappingProxyType({})
    """For each channel that one of the tenant's own takes the place of, that one."""
    unused: frozenset[str] = frozenset()
    """These, and other tenants'. An audience that names no channels does not use them."""

    def applied_to(self, target: Target) -> Target:
        """Return the target with the tenant's channels. Own addresses stay with their channel."""
        if not (self.substitutes and target.channels and target.to) or target.is_exact:
            return target
        channels = (self.substitutes.get(each, each) for each in target.channels)
        return target._replace(channels=tuple(dict.fromkeys(channels)))

    def replaced_by(self, channel: str) -> list[str]:
        return [other for other, own in self.substitutes.items() if own == channel]


def channels_of_tenant(tx: Transaction, setup: "Setup", tenant: str) -> TenantChannels:
    if not setup.has_alike_channels:
        return TenantChannels()
    own = {setup.channels[c].type: c for c in tx.tenants.channels(tenant) if c in setup.channels}
    by_type: dict[str, list[str]] = {}
    for instance in setup.channels.values():
        by_type.setdefault(instance.type, []).append(instance.id)
    substitutes, unused = dict[str, str](), set[str]()
    for kind, alike in by_type.items():
        if kind in own:
            substitutes |= {channel: own[kind] for channel in alike if channel != own[kind]}
        elif len(alike) > 1:
            unused |= _kept_for_others(setup, alike, set(filter(tx.tenants.is_anyones, alike)))
    return TenantChannels(substitutes, frozenset({*unused, *substitutes}))


def _kept_for_others(setup: "Setup", alike: Collection[str], taken: set[str]) -> set[str]:
    """Return other tenants' channels and their standbys, as far as that leaves one to use."""
    shared = {each for each in alike if setup.enabled(each)} - taken
    standbys = {each for each in shared if setup.primaries_of(each)}
    if shared - standbys:
        return taken | {each for each in standbys if taken.issuperset(setup.primaries_of(each))}
    return taken if shared else set()


class TenantChannelLookup(dict[str, TenantChannels]):
    """Reads each tenant's on first use. It serves for one transaction."""

    def __init__(self, tx: Transaction, setup: "Setup") -> None:
        self._tx = tx
        self._setup = setup

    def __missing__(self, tenant: str) -> TenantChannels:
        return self.setdefault(tenant, channels_of_tenant(self._tx, self._setup, tenant))


def channel_problems(channels: Collection[str], config: Config) -> Iterator[str]:
    """Yield what is wrong with a tenant's `channels`."""
    tables = config.channel_tables
    for channel in sorted(set(channels) - tables.keys()):
        yield unknown(f'channel "{channel}"', channel, tables)
    types = Counter(
        str(tables[channel].get("type")).lower() for channel in tables.keys() & channels
    )
    for kind in (kind for kind, count in types.items() if count > 1):
        yield f"names two channels of the type {kind}; give the first a `fallback` instead"
