"""Lists the parts of a config that decide who gets what, to notice one that is put back.

Each item belongs to a scope, which says what deliveries its absence may have cost. Both are
stored as hashes, so that they hold no address, secret or name.
"""

import hashlib
from collections.abc import Iterator

from daemon.config.channel import DEFAULT_LIFETIME
from daemon.config.settings import RouteSettings
from daemon.loading import Setup
from daemon.model.recipient import GROUP_PREFIX
from daemon.people.profiles import memberships_in
from daemon.routing.route_matching import route_identity
from daemon.store import Transaction
from daemon.store.config_items import Gap, Missing, Progress
from daemon.store.hashing import hashed_key

# What is put back later than this was not removed by mistake.
_REMEMBERED_SECONDS = DEFAULT_LIFETIME
_STRETCH_ROUNDS = 10_000


def channel_scope(channel: str) -> str:
    return hashed_key("channel", channel)


def _connection_scope(channel: str) -> str:
    return hashed_key("connection", channel)


def person_scope(tenant: str, recipient: str) -> str:
    return hashed_key("person", tenant, recipient)


def nested_groups_scope(tenant: str) -> str:
    return hashed_key("groups", tenant)


def type_scope(name: str | None) -> str:
    return hashed_key("type", name or "")


def route_scope(route: RouteSettings) -> str:
    return hashed_key("route", route.tenant, route_identity(route))


def note_config(tx: Transaction, setup: Setup, salt: str, first_id: int, now: float) -> list[str]:
    """Store the items of the setup that comes into force, and a gap for any that are put back.

    Returns the channels whose connection differs from the one that was last in force.
    """
    items = {hashed_key(scope, item): scope for scope, item in _items(setup, salt)}
    changes = tx.config_items.replace(items, Missing(first_id, now), now - _REMEMBERED_SECONDS)
    connections = {_connection_scope(name): name for name in setup.channels}
    if put_back := {s: missing for s, missing in changes.put_back.items() if s not in connections}:
        tx.config_items.add_gap(Gap(first_id, put_back, Progress()))
    return [name for scope, name in connections.items() if scope in changes.altered]


def _items(setup: Setup, salt: str) -> Iterator[tuple[str, str]]:
    config = setup.config
    for name, instance in setup.channels.items():
        yield from ((channel_scope(name), item) for item in ("", *instance.own_addresses))
        # Stretched, since it is a hash of passwords.
        stretched = hashlib.pbkdf2_hmac(
            "sha256", instance.connection, salt.encode(), _STRETCH_ROUNDS
        )
        yield _connection_scope(name), stretched.hex()
    for name, person in config.recipients.items():
        kinds = (f"address {kind}" for kind, address in person.addresses.items() if address)
        yield from ((person_scope(person.tenant, name), item) for item in ("", *kinds))
    for tenant, group, member in memberships_in(config):
        is_group = member.startswith(GROUP_PREFIX)
        scope = nested_groups_scope(tenant) if is_group else person_scope(tenant, member)
        yield scope, f"{member} in {group}"
    yield from ((route_scope(route), "") for route in config.routes)
    for name, declared in setup.catalog.types.items():
        definition = declared.definition
        entries = (*(definition.to or ()), *(f"over {each}" for each in definition.channels or ()))
        yield from ((type_scope(name), entry) for entry in entries)
