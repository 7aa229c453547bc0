"""Keeps the store's people in step with the config, and applies what the API says of them."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from daemon.config.names import check_attributes
from daemon.config.snapshot import Config
from daemon.loading import Setup
from daemon.model.errors import Invalid, Mistake
from daemon.model.recipient import GROUP_PREFIX, Tenant
from daemon.store import Transaction
from daemon.store.recipients import Profile


def sync_config(tx: Transaction, setup: Setup) -> None:
    """Make the store's tenants, groups and people agree with the config."""
    config = setup.config
    tx.tenants.delete_configured(but=config.tenants)
    for name, given in config.tenants.items():
        tx.tenants.save(given.applied_to(Tenant(name)), given.channels or (), from_config=True)
    tx.groups.replace_configured(memberships_in(config))
    before = tx.recipients.configured()
    for name, recipient in config.recipients.items():
        profile = recipient.model_dump(mode="json", exclude={"tenant", "groups"}, exclude_none=True)
        if not recipient.attributes:
            profile.pop("attributes", None)
        if before.pop((recipient.tenant, name), None) != profile:
            tx.recipients.save_profiles(
                recipient.tenant, {name: Profile(profile, from_config=True)}
            )
            tx.addresses.switch_on(checked_addresses(setup, recipient.addresses))
    # A slip in the file must not cost someone their inbox and devices, so they only go inactive.
    for (tenant, name), profile in before.items():
        retired = {"name": profile.get("name"), "active": False}
        tx.recipients.save_profiles(tenant, {name: Profile(retired)})


def memberships_in(config: Config) -> Iterator[tuple[str, str, str]]:
    """Yield each membership that the config declares: a tenant, a group and a member."""
    for name, recipient in config.recipients.items():
        yield from ((recipient.tenant, group, name) for group in recipient.groups)
    for name, group in config.groups.items():
        yield from ((group.tenant, name, member) for member in group.members)


class ProfileChanges:
    """Gathers changes to some people, so that each statement runs once for all of them."""

    def __init__(self, tx: Transaction, setup: Setup, tenant: str, names: Collection[str]) -> None:
        self._tx = tx
        self._setup = setup
        self._tenant = tenant
        self._profiles = dict.fromkeys(names, Profile({})) | tx.recipients.profiles(tenant, names)
        self._groups: dict[str, Collection[str]] = {}
        self._addresses: list[tuple[str, str]] = []

    def is_from_config(self, name: str) -> bool:
        return self._profiles[name].from_config

    def add(self, name: str, given: Mapping[str, Any]) -> None:
        """Change the fields in `given`, where `None` clears one. Raises `Invalid`."""
        fields, before = dict(given), self._profiles[name]
        if "groups" in fields:
            self._groups[name] = fields.pop("groups") or ()
        if fields.get("addresses"):
            fields["addresses"] = {kind: a for kind, a in fields["addresses"].items() if a}
            self._addresses += checked_addresses(self._setup, fields["addresses"])
        self._profiles[name] = Profile({**before.fields, **fields}, before.from_config)

    def patch(self, name: str, given: Mapping[str, Any], keep: Collection[str] = ()) -> None:
        """Like `add`, but of the addresses and attributes it changes only those that are given.

        An address for a type also replaces those by channel id that would hide it everywhere,
        unless they are in `keep`.
        """
        if attributes := given.get("attributes"):
            merged = {**self._profiles[name].fields.get("attributes", {}), **attributes}
            given = {**given, "attributes": _checked_attributes(merged)}
        if (addresses := given.get("addresses")) is None:
            self.add(name, given)
            return
        kept = dict(self._profiles[name].fields.get("addresses", {}))
        for kind in addresses:
            ids = {each.id for each in self._setup.channels.values() if each.type == kind}
            if ids <= kept.keys() - set(keep):
                kept = {other: address for other, address in kept.items() if other not in ids}
        self.add(name, given)
        merged = {kind: address for kind, address in (kept | addresses).items() if address}
        profile = self._profiles[name]
        self._profiles[name] = profile._replace(fields={**profile.fields, "addresses": merged})

    def save(self) -> None:
        self._tx.recipients.save_profiles(self._tenant, self._profiles)
        self._tx.groups.set_groups_of(self._tenant, self._groups)
        self._tx.addresses.switch_on(self._addresses)


def _checked_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return check_attributes({name: v for name, v in attributes.items() if v is not None})
    except ValueError as error:
        raise Invalid(str(error), "attributes") from None


def checked_addresses(setup: Setup, addresses: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return each channel that would use one of them, with its spelling. Raises `Invalid`."""
    checked = []
    for channel, result in _check_addresses(setup, addresses):
        if isinstance(result, Mistake):
            raise Invalid(result.detail, result.field)
        checked.append((channel, result))
    return checked


def address_mistakes(setup: Setup, addresses: Mapping[str, str | None]) -> list[Mistake]:
    results = (result for _, result in _check_addresses(setup, addresses))
    return list(dict.fromkeys(result for result in results if isinstance(result, Mistake)))


def _check_addresses(
    setup: Setup, addresses: Mapping[str, str | None]
) -> Iterator[tuple[str, str | Mistake]]:
    for instance in setup.channels.values():
        kind = instance.id if addresses.get(instance.id) else instance.type
        if (address := addresses.get(kind)) and not instance.to_devices:
            try:
                yield instance.id, instance.check_address(address)
            except ValueError as error:
                yield instance.id, Mistake(f"addresses.{kind}", str(error))


def is_known(tx: Transaction, tenant: str, name: str) -> bool:
    """Return whether a name in an audience is an active person, or a group with members."""
    if name.startswith(GROUP_PREFIX):
        return bool(tx.groups.with_members(tenant, [name.removeprefix(GROUP_PREFIX)]))
    person = tx.recipients.get(tenant, name)
    return person is not None and person.active
