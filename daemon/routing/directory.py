"""Keeps the store's people in step with the config, and applies what the API says of them."""

from collections.abc import Iterator, Mapping
from typing import Any

from daemon.config.snapshot import Config
from daemon.loading import Setup
from daemon.model.errors import Invalid
from daemon.model.recipient import Tenant
from daemon.store import Transaction


def sync_config(tx: Transaction, setup: Setup) -> None:
    config = setup.config
    tx.tenants.replace_configured(
        [Tenant(name, **tenant.model_dump()) for name, tenant in config.tenants.items()]
    )
    tx.groups.replace_configured(_memberships(config))
    before = tx.recipients.configured()
    for name, recipient in config.recipients.items():
        profile = recipient.model_dump(mode="json", exclude={"tenant", "groups"}, exclude_none=True)
        if before.pop((recipient.tenant, name), None) != profile:
            tx.recipients.save_profile(recipient.tenant, name, profile, from_config=True)
            tx.addresses.switch_on(checked_addresses(setup, recipient.addresses))
    # A slip in the file must not cost someone their inbox and devices, so they only go inactive.
    for (tenant, name), profile in before.items():
        retired = {"name": profile.get("name"), "active": False}
        tx.recipients.save_profile(tenant, name, retired, from_config=False)


def _memberships(config: Config) -> Iterator[tuple[str, str, str]]:
    for name, recipient in config.recipients.items():
        yield from ((recipient.tenant, group, name) for group in recipient.groups)
    for name, group in config.groups.items():
        yield from ((group.tenant, name, member) for member in group.members)


def update_recipient(
    tx: Transaction,
    setup: Setup,
    tenant: str,
    name: str,
    given: Mapping[str, Any],
    *,
    from_config: bool,
) -> None:
    """Fields that are not in `given` are kept; `None` clears one."""
    fields = dict(given)
    if "groups" in fields:
        tx.groups.set_groups_of(tenant, name, fields.pop("groups") or ())
    if fields.get("addresses"):
        fields["addresses"] = {kind: a for kind, a in fields["addresses"].items() if a}
        tx.addresses.switch_on(checked_addresses(setup, fields["addresses"]))
    profile = tx.recipients.profile(tenant, name) | fields
    tx.recipients.save_profile(tenant, name, profile, from_config=from_config)


def checked_addresses(setup: Setup, addresses: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each channel that would use one of them, with its spelling of it. Raises `Invalid`."""
    checked = []
    for instance in setup.channels.values():
        kind = instance.id if instance.id in addresses else instance.type
        if addresses.get(kind) and not instance.to_devices:
            try:
                checked.append((instance.id, instance.check_address(addresses[kind])))
            except ValueError as error:
                raise Invalid(str(error), f"addresses.{kind}") from None
    return checked
