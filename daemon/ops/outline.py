"""The outline of a setup: the names of what it declares, without any secret or address.

`tidings check` sends one to the daemon, to compare a file that the daemon has not read.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import BaseModel

from daemon.config.problems import Diagnostics
from daemon.config.settings import RouteSettings
from daemon.loading import Setup
from daemon.model.event import DEFAULT_TENANT
from daemon.model.recipient import GROUP_PREFIX
from daemon.people.profiles import memberships_in

Kind = Literal[
    "channel",
    "enabled",
    "key",
    "recipient",
    "address",
    "group",
    "member",
    "route",
    "type",
    "tenant",
    "heartbeat",
]


class Item(NamedTuple):
    """Something that a config declares."""

    kind: Kind
    name: str
    part_of: tuple[tuple[Kind, str], ...] = ()
    """If one of these goes too, it is not worth a mention."""


class Outline(BaseModel):
    declares: list[tuple[Kind, str]]
    texts: dict[str, list[str]]
    """The languages of each type that has texts."""
    languages: dict[str, int]
    """How many of the config's active people have each."""
    undeclared: dict[str, tuple[list[str], str]]
    """By warning: tenants and a name, which the store may know."""

    @classmethod
    def of(cls, setup: Setup, diagnostics: Diagnostics) -> "Outline":
        types, people = setup.catalog.types, setup.config.recipients.values()
        return cls(
            declares=[(item.kind, item.name) for item in items_of(setup)],
            texts={name: [*t.definition.text] for name, t in types.items() if t.definition.text},
            languages=Counter(p.language for p in people if p.language and p.active),
            undeclared={
                warning: (list(tenants), name)
                for warning, (tenants, name) in diagnostics.undeclared_names.items()
            },
        )


def items_of(setup: Setup) -> Iterator[Item]:
    config = setup.config
    for name, table in config.channel_tables.items():
        yield Item("channel", name)
        if setup.enabled(name) if name in setup.channels else table.get("enabled", True):
            yield Item("enabled", name, (("channel", name),))
    yield from (Item("key", name) for name in config.keys)
    yield from _people(setup)
    for route in (route for route in config.routes if route.sends):
        yield from (Item("route", _within(route.tenant, leg)) for leg in _legs_of(route))
    yield from (Item("type", name) for name in setup.catalog.types)
    yield from (Item("heartbeat", name) for name in config.heartbeats)
    yield from (Item("tenant", name) for name in config.tenants)


def _people(setup: Setup) -> Iterator[Item]:
    config = setup.config
    for name, recipient in config.recipients.items():
        yield Item("recipient", person := _within(recipient.tenant, name))
        kinds = (kind for kind, address in recipient.addresses.items() if address)
        yield from (Item("address", f"{k} of {person}", (("recipient", person),)) for k in kinds)
    yield from (Item("group", _within(each.tenant, name)) for name, each in config.groups.items())
    for tenant, name, member in memberships_in(config):
        yield Item("group", group := _within(tenant, name))
        kind: Kind = "group" if member.startswith(GROUP_PREFIX) else "recipient"
        itself = _within(tenant, member.removeprefix(GROUP_PREFIX))
        yield Item("member", f"{member} of {group}", (("group", group), (kind, itself)))


def _legs_of(route: RouteSettings) -> Iterator[str]:
    """Yield each type pattern with each name, so that a route which only gains loses nothing."""
    own = [f"the own addresses of {each}" for each in route.channels or ["all channels"]]
    names = own if route.to is None else route.to
    return (f"{pattern} to {name}" for pattern in route.types for name in names)


def _within(tenant: str, name: str) -> str:
    return name if tenant == DEFAULT_TENANT else f"{name} (tenant {tenant})"
