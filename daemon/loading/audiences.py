"""Points out the people and groups that a config names and does not declare."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from daemon.catalog.types import Catalog
from daemon.config.problems import Source
from daemon.config.snapshot import Config
from daemon.model.access import ANY_TENANT
from daemon.model.event import DEFAULT_TENANT
from daemon.model.recipient import EVERYONE, GROUP_PREFIX


def check_audiences(source: Source, config: Config, catalog: Catalog) -> None:
    """Warn of each such name. It is no error, since an application may create it by API."""
    declared = _declared(config)
    for key, tenants, names in _audiences(config, catalog):
        known = {name for tenant in tenants for name in declared[tenant]}
        for name in dict.fromkeys(names or ()):
            if name not in known and name != GROUP_PREFIX + EVERYONE:
                what = "group" if name.startswith(GROUP_PREFIX) else "recipient"
                near = difflib.get_close_matches(name, known, n=1)
                hint = f'; the nearest is "{near[0]}"' if near else ""
                source.warn(key, f'unknown {what} "{name}", unless it is made by API{hint}')
                source.diagnostics.undeclared_names[source.diagnostics.warnings[-1]] = tenants, name


def _declared(config: Config) -> defaultdict[str, set[str]]:
    """Return the names of the config's people and groups, by tenant."""
    declared: defaultdict[str, set[str]] = defaultdict(set)
    for name, person in config.recipients.items():
        declared[person.tenant] |= {name, *(GROUP_PREFIX + group for group in person.groups)}
    for name, group in config.groups.items():
        declared[group.tenant].add(GROUP_PREFIX + name)
    return declared


def _audiences(
    config: Config, catalog: Catalog
) -> Iterator[tuple[str, Collection[str], Iterable[str] | None]]:
    """Yield each setting that names people, with the tenants in which its names may be."""
    all_tenants = {DEFAULT_TENANT, *config.tenants_named}
    yield "server.operator", [DEFAULT_TENANT], config.server.operator
    for name, group in config.groups.items():
        yield f"groups.{name}.members", [group.tenant], group.members
    for name, key in config.keys.items():
        yield f"keys.{name}.to", all_tenants if key.tenant == ANY_TENANT else [key.tenant], key.to
    for name, heartbeat in config.heartbeats.items():
        yield f"heartbeats.{name}.to", [heartbeat.tenant], heartbeat.to
    for index, route in enumerate(config.routes):
        yield f"routes[{index}].to", [route.tenant], route.to
        for number, step in enumerate(route.escalate):
            yield f"routes[{index}].escalate[{number}].to", [route.tenant], step.to
    for name, declared in catalog.types.items():
        fixed = (entry for entry in declared.definition.to or () if "{" not in entry)
        yield f'types."{name}".to', all_tenants, fixed
        for number, step in enumerate(declared.definition.escalate):
            yield f'types."{name}".escalate[{number}].to', all_tenants, step.to
