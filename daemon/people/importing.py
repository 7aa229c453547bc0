"""Imports people from CSV: a reader checks every row, and one commit saves all that changes."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

from daemon.loading import CurrentSetup, Setup
from daemon.model.errors import MOST_MISTAKES, Invalid, Mistake, Mistakes
from daemon.model.recipient import Recipient
from daemon.model.slices import slices
from daemon.people.columns import ADDRESS_PREFIX, read_cell, read_header
from daemon.people.csv_file import CsvFile, Row, read_csv
from daemon.people.profiles import ProfileChanges, address_mistakes
from daemon.people.warnings import Spellings, overridden, unused_kinds
from daemon.store import Store, Transaction

MOST_CHANGES = 10_000
_MOST_MEMBERSHIPS = 50_000
_MOST_LINES = 200_000
_PAGE = 500
_NO_PERSON = re.compile(r"(?i)\W+|(grand |sub-?)?total:?")


class ImportOptions(NamedTuple):
    encoding: str = "utf-8"
    dry_run: bool = False
    exact_case: bool = False
    """Names that differ only in letter case are meant to, and so get only a warning."""


@dataclass
class ImportPlan:
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By person: the fields that differ, and among `addresses` the kinds."""
    added: set[str] = field(default_factory=set)
    unchanged: int = 0
    kinds: set[str] = field(default_factory=set)
    """Of the addresses that the file has columns for."""
    new_groups: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


async def import_people(
    store: Store, current: CurrentSetup, tenant: str, raw: bytes, options: ImportOptions
) -> ImportPlan:
    """Save all of a file, or nothing and raise `Invalid`."""
    if max(raw.count(b"\n"), raw.count(b"\r")) > _MOST_LINES:
        raise Invalid(f"the file has more than {_MOST_LINES:,} lines; split it")

    def check(tx: Transaction) -> ImportPlan:
        file = read_csv(raw, options.encoding, "id")
        return _Planner(tx, current.setup, tenant, file, options).plan()

    plan = await store.read(check, is_long=True)
    if plan.changes and not options.dry_run:
        await store.write(partial(_save, current, tenant, plan), alone=True)
    return plan


def _save(current: CurrentSetup, tenant: str, plan: ImportPlan, tx: Transaction) -> None:
    for names in slices(list(plan.changes), _PAGE):
        changes = ProfileChanges(tx, current.setup, tenant, names)
        for name in names:
            changes.patch(name, plan.changes[name], keep=plan.kinds)
        changes.save()


class _Planner:
    def __init__(
        self, tx: Transaction, setup: Setup, tenant: str, file: CsvFile, options: ImportOptions
    ) -> None:
        self._tx = tx
        self._setup = setup
        self._tenant = tenant
        self._file = file
        self._options = options
        self._header = read_header(file.header, setup.config.address_kinds)
        self._mistakes = self._header.mistakes
        self._plan = ImportPlan(warnings=self._header.warnings)
        self._lines: dict[str, int] = {}
        self._ids = Spellings("id", tx.recipients.ids(tenant))
        self._groups = Spellings.of_groups(tx, setup, tenant)
        # Most columns have few values, and checking a time zone reads a file.
        self._read_cell = lru_cache(1000)(read_cell)

    def plan(self) -> ImportPlan:
        plan, rows = self._plan, self._people()
        plan.kinds = {c.removeprefix(ADDRESS_PREFIX) for c in self._header.columns.values()}
        if self._file.skipped:
            plan.warnings.append(f"all above the header, line {self._file.header.line}, is ignored")
        while len(self._mistakes) < MOST_MISTAKES and (page := dict(islice(rows, _PAGE))):
            self._compare(page)
        kinds = {k for c in plan.changes.values() for k, a in c.get("addresses", {}).items() if a}
        plan.warnings += unused_kinds(self._setup, kinds)
        if self._mistakes:
            raise Mistakes(sorted(self._mistakes, key=lambda each: each.line or 0), plan.warnings)
        return plan

    def _people(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each row's id and values. A cell that is wrong is noted, and left out."""
        for row in self._file.rows:
            if len(self._mistakes) >= MOST_MISTAKES:
                return
            if row.fault:
                self._mistakes.append(Mistake("", row.fault, line=row.line))
            if row.fault or row.cells == self._file.header.cells:
                continue
            values, wrong = self._values_of(row)
            name = values.pop("id", "")
            if name is None:
                wrong.append(("id", "is empty"))
            elif name in self._lines:
                wrong.append(("id", f"is also on line {self._lines[name]}"))
            elif _NO_PERSON.fullmatch(name) and name not in self._ids:
                wrong.append(
                    ("id", "looks like the end of the table, not a person; delete the row")
                )
            elif cause := name and self._add(self._ids, name):
                wrong.append(("id", cause))
            self._mistakes += (Mistake(*each, name or None, row.line) for each in wrong)
            if name and self._lines.setdefault(name, row.line) == row.line:
                yield name, values

    def _values_of(self, row: Row) -> tuple[dict[str, Any], list[tuple[str, str]]]:
        values, wrong = {}, []
        for position, column in self._header.columns.items():
            # Spreadsheets leave out the empty cells at the end of a row.
            cell = row.cells[position] if position < len(row.cells) else ""
            try:
                values[column] = self._read_cell(column, cell)
            except ValueError as error:
                wrong.append((column.removeprefix(ADDRESS_PREFIX), str(error)))
        if any(c.strip() for n, c in enumerate(row.cells) if n not in self._header.named):
            wrong.append(("", "a cell has no heading; put quotes around one that holds a comma"))
        return values, wrong

    def _add(self, names: Spellings, name: str) -> str | None:
        """Add a name, or return why it is refused."""
        if (cause := names.add(name)) and self._options.exact_case:
            self._plan.warnings.append(cause)
            return None
        return cause and f"{cause}; if that is meant, add --exact-case"

    def _compare(self, page: Mapping[str, dict[str, Any]]) -> None:
        tx, plan = self._tx, self._plan
        people = tx.recipients.get_many(self._tenant, page)
        groups = tx.groups.of_people(self._tenant, page)
        for name, values in page.items():
            person = people.get(name) or Recipient(self._tenant, name)
            change = _difference(person, values)
            wrong = list(self._check(person, change))
            if "groups" in values:
                wrong += self._regroup(change, name, values["groups"] or (), groups.get(name, {}))
            self._mistakes += (Mistake(*each, name, self._lines[name]) for each in wrong)
            if name not in people:
                plan.added.add(name)
            if change or name not in people:
                plan.changes[name] = change
            else:
                plan.unchanged += 1
        memberships = sum(len(change.get("groups", ())) for change in plan.changes.values())
        if len(plan.changes) > MOST_CHANGES or memberships > _MOST_MEMBERSHIPS:
            raise Invalid(
                f"one import may change {MOST_CHANGES:,} people, with {_MOST_MEMBERSHIPS:,} "
                "memberships; split the file"
            )

    def _check(self, person: Recipient, change: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        for mistake in address_mistakes(self._setup, change.get("addresses", {})):
            yield mistake.field.removeprefix(ADDRESS_PREFIX), mistake.detail
        if change and person.from_config:
            yield ", ".join(change), "this person is in the config file; change them there"
        elif change and person.id not in self._plan.added:
            chosen = self._tx.recipients.chosen(person.tenant, person.id)
            self._plan.warnings += overridden(self._setup, person.id, chosen, change)
            if not (person.active or "active" in self._header.columns.values()):
                self._plan.warnings.append(f"{person.id} stays inactive, and gets nothing")

    def _regroup(
        self, change: dict[str, Any], name: str, wanted: Collection[str], held: Mapping[str, bool]
    ) -> Sequence[tuple[str, str]]:
        """Add the groups to a change if they differ. `held` says which are the config's."""
        if kept := [group for group in held if held[group] and group not in wanted]:
            self._plan.warnings.append(f"{name} stays in {', '.join(kept)}: the config says so")
        own = sorted(group for group in wanted if not held.get(group))
        if own != sorted(group for group in held if not held[group]):
            change["groups"] = own
        wrong = []
        for group in own:
            parts = re.split(r"[\s|/]+", group)
            if group in self._groups:
                continue
            if parts[1:] and all(part in self._groups for part in parts):
                wrong.append(("groups", f'"{group}" would be one group; put commas between them'))
            elif cause := self._add(self._groups, group):
                wrong.append(("groups", cause))
            else:
                self._plan.new_groups.add(group)
        return wrong


def _difference(person: Recipient, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return what differs from the person as they are reached, so an export changes nothing."""
    blank, change = Recipient(person.tenant, person.id), dict[str, Any]()
    for column, value in values.items():
        if column.startswith(ADDRESS_PREFIX):
            kind = column.removeprefix(ADDRESS_PREFIX)
            if value != (person.addresses.get(kind) or None):
                change.setdefault("addresses", {})[kind] = value
        elif column != "groups":
            wanted = getattr(blank, column) if value is None else value
            if wanted != getattr(person, column):
                change[column] = value
    return change
