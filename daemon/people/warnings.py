"""Points out changes to people that would be saved, and yet not do what was meant."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Self

from daemon.loading import Setup
from daemon.store import Transaction

_KINDS_NAMED = 20


class Spellings:
    """The names in use, to notice a new one that differs from another only in letter case."""

    def __init__(self, what: str, names: Iterable[str]) -> None:
        self._what = what
        self._names = set(names)
        self._by_folded = {_folded(name): name for name in self._names}

    @classmethod
    def of_groups(cls, tx: Transaction, setup: Setup, tenant: str) -> Self:
        declared = (name for name, group in setup.config.groups.items() if group.tenant == tenant)
        return cls("group", (*tx.groups.names(tenant), *declared))

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def add(self, name: str) -> str | None:
        """Add a name, or return why it looks like a slip."""
        if name not in self and (other := self._by_folded.get(_folded(name))):
            how = "letter case" if name.casefold() == other.casefold() else "how it was typed"
            return f'the {self._what} "{name}" differs from "{other}" only in {how}'
        self._names.add(name)
        self._by_folded.setdefault(_folded(name), name)
        return None


def _folded(name: str) -> str:
    """Return a name without case, a final full stop, or the variants that Unicode has."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def group_slips(
    tx: Transaction, setup: Setup, tenant: str, groups: Collection[str]
) -> dict[str, str]:
    """Return a warning for each new one of these groups that is another but for letter case."""
    if len(tx.groups.with_members(tenant, groups)) == len(set(groups)):
        return {}
    known = Spellings.of_groups(tx, setup, tenant)
    return {group: cause for group in groups if (cause := known.add(group))}


def unused_kinds(setup: Setup, kinds: Iterable[str]) -> list[str]:
    """Return a warning for each kind of address that no channel would use."""
    usable, warnings = setup.config.address_kinds, []
    for kind in sorted(set(kinds) - usable)[:_KINDS_NAMED]:
        hint = "".join(f'; the nearest is "{near}"' for near in get_close_matches(kind, usable, 1))
        warnings.append(f"no channel has the id or type {kind}, so that address is not used{hint}")
    return warnings


def overridden(
    setup: Setup, name: str, chosen: Mapping[str, Any], change: Mapping[str, Any]
) -> list[str]:
    """Return a warning if the person's own choices win over any of these changes."""
    fields = [each for each in change if each in chosen and each != "addresses"]
    connected = {c: setup.channels.get(c) for c in chosen.get("addresses", {})}
    kinds = {*connected, *(instance.type for instance in connected.values() if instance)}
    fields += [f"{kind} address" for kind in change.get("addresses") or () if kind in kinds]
    return [f"{name} has chosen their own {' and '.join(fields)}, which wins"] if fields else []
