"""Checks that what one table names, another declares."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

from daemon.catalog.checks import public_url_warning
from daemon.catalog.definition import TypeDefinition
from daemon.catalog.types import Catalog
from daemon.channels.instance import ChannelInstance
from daemon.config.problems import Source, unknown
from daemon.config.settings import RouteSettings, ServerSettings
from daemon.config.snapshot import Config
from daemon.loading.audiences import check_audiences
from daemon.loading.tenant_channels import channel_problems
from daemon.model.access import Permission
from daemon.model.delivery import INBOX
from daemon.model.event import DEFAULT_TENANT


def check_references(
    source: Source, config: Config, catalog: Catalog, channels: Mapping[str, ChannelInstance]
) -> None:
    known = [INBOX, *config.channel_tables]
    for key, names in _channels_named(config, catalog, channels):
        # Type files are the application's, and may name a channel that this site does not have.
        report = source.warn if key.startswith(("types.", "keys.")) else source.problem
        for name in set(names or ()).difference(known):
            report(key, unknown(f'channel "{name}"', name, known))
    for index, route in enumerate(config.routes):
        names = config.channel_tables.keys() & (route.channels or config.channel_tables)
        is_unchecked = not source.diagnostics.reads_secrets and names - channels.keys()
        has_own = any(channels[name].own_addresses for name in names & channels.keys())
        if route.types and route.sends and route.to is None and not (has_own or is_unchecked):
            source.warn(f"routes[{index}]", "reaches nobody: give it `to`, or its channels theirs")
    for name, tenant in config.tenants.items():
        for problem in channel_problems(tenant.channels or (), config):
            source.problem(f"tenants.{name}.channels", problem)
    _check_feedback(source, config)
    _check_key_names(source, config)
    check_audiences(source, config, catalog)
    _check_public_url(source, config, catalog, channels)
    _check_timezone(source, config.server)
    _check_fallback_cycles(source, channels)
    _check_keys(source, config)
    _check_addresses(source, config, channels)


def _channels_named(
    config: Config, catalog: Catalog, channels: Mapping[str, ChannelInstance]
) -> Iterator[tuple[str, Iterable[str] | None]]:
    senders: dict[str, RouteSettings | TypeDefinition] = {
        **{f"routes[{index}]": route for index, route in enumerate(config.routes)},
        **{f'types."{name}"': declared.definition for name, declared in catalog.types.items()},
    }
    for table, sender in senders.items():
        yield f"{table}.channels", sender.channels
        for number, step in enumerate(sender.escalate):
            yield f"{table}.escalate[{number}].channels", step.channels
    for name, heartbeat in config.heartbeats.items():
        yield f"heartbeats.{name}.channels", heartbeat.channels
    for name, key in config.keys.items():
        yield f"keys.{name}.channels", key.channels
    for name, instance in channels.items():
        yield f"channels.{name}.fallback", filter(None, [instance.settings.fallback])


def _check_public_url(
    source: Source, config: Config, catalog: Catalog, channels: Mapping[str, ChannelInstance]
) -> None:
    enabled = [instance for instance in channels.values() if instance.settings.enabled]
    steps = [step for route in config.routes for step in route.escalate]
    steps += [step for declared in catalog.types.values() for step in declared.definition.escalate]
    escalates = any(not step.if_unread for step in steps)
    has_links = any(escalates or instance.channel.wants_letter for instance in enabled)
    if has_links and (warning := public_url_warning(config.server, escalates)):
        source.warn("", warning)


def _check_timezone(source: Source, server: ServerSettings) -> None:
    """Refuse a default zone that is not the host's, as happens where that has no name."""
    now = datetime.now(ZoneInfo(server.timezone))
    if (
        "timezone" not in server.model_fields_set
        and now.utcoffset() != now.astimezone().utcoffset()
    ):
        cause = 'is required, since the host\'s time zone has no name such as "Europe/Paris"'
        source.problem("server.timezone", cause)


def _check_fallback_cycles(source: Source, channels: Mapping[str, ChannelInstance]) -> None:
    for first in channels:
        path = [first]
        while path[-1] in channels and len(path) == len(set(path)):
            path.append(channels[path[-1]].settings.fallback or "")
        if path[-1] == first == min(path):
            source.problem(f"channels.{first}.fallback", f"goes in a cycle: {' → '.join(path)}")


def _check_feedback(source: Source, config: Config) -> None:
    for name, endpoint in config.feedback.items():
        if "tenant" not in endpoint.model_fields_set and config.tenants_named - {DEFAULT_TENANT}:
            cause = f'is not set, so it hears only of "{DEFAULT_TENANT}"; write "*" for all tenants'
            source.warn(f"feedback.{name}.tenant", cause)


def _check_keys(source: Source, config: Config) -> None:
    owners: dict[str, str] = {}
    for name, key in config.keys.items():
        for setting, token in key.tokens.items():
            where = f"keys.{name}.{setting}"
            if (first := owners.setdefault(token.get_secret_value(), where)) != where:
                source.problem(where, f"is the same as {first}")
        limits = sorted(key.model_fields_set & {"types", "to", "channels", "max_priority"})
        if limits and key.role.may(Permission.ADMINISTER):
            source.problem(f"keys.{name}.{limits[0]}", "an admin key cannot be limited")


def _check_key_names(source: Source, config: Config) -> None:
    for index, route in enumerate(config.routes):
        for name in set(route.keys).difference(config.keys or ["admin"]):
            source.warn(f"routes[{index}].keys", unknown(f'key "{name}"', name, config.keys))
    for network, name in config.smtp.trusted.items() if config.smtp else ():
        setting, key = f'smtp.trusted."{network}"', config.keys.get(name)
        if key is None:
            source.problem(setting, unknown(f'key "{name}"', name, config.keys))
        elif not key.role.may(Permission.PUBLISH):
            source.problem(setting, f"a {key.role} key may not publish")
        elif network.prefixlen == 0:
            source.warn(setting, "lets anyone who can reach the listener notify your people")


def _check_addresses(
    source: Source, config: Config, channels: Mapping[str, ChannelInstance]
) -> None:
    for name, recipient in config.recipients.items():
        for kind, address in recipient.addresses.items():
            key = f"recipients.{name}.addresses.{kind}"
            users = [channel for channel in channels.values() if kind in (channel.id, channel.type)]
            if kind not in config.address_kinds:
                source.warn(key, "no channel has this id or type")
            for channel in users if address else ():
                try:
                    channel.check_address(address)
                except ValueError as error:
                    source.problem(key, str(error))
