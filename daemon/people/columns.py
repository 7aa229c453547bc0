"""The columns of a file of people: which heading means what, and what a cell may hold."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from daemon.config.names import Address, FullName, GroupNames, QuietHours, RecipientId, TimeZone
from daemon.config.problems import plain_message
from daemon.config.values import Language
from daemon.model.errors import Mistake
from daemon.people.cells import from_cell, split_names
from daemon.people.csv_file import Row, simplified

ADDRESS_PREFIX = "addresses."
USUAL_ADDRESSES = ("email", "telegram")
FIELDS: dict[str, TypeAdapter[Any]] = {
    "id": TypeAdapter(RecipientId),
    "name": TypeAdapter(FullName),
    "groups": TypeAdapter(GroupNames),
    "language": TypeAdapter(Language),
    "timezone": TypeAdapter(TimeZone),
    "quiet_hours": TypeAdapter(QuietHours),
    "active": TypeAdapter(bool),
    "critical_breaks_quiet": TypeAdapter(bool),
}
_ADDRESS: TypeAdapter[Any] = TypeAdapter(Address)
_MOST_HEADINGS = 200
_TYPO = 0.75
_ROUNDED = re.compile(r"-?\d([.,]\d+)?E\+\d+")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|ERROR!|##+)")


class Header(NamedTuple):
    columns: dict[int, str]
    """By position: a field, or `addresses.KIND`."""
    named: frozenset[int]
    """The positions that have any heading."""
    mistakes: list[Mistake]
    warnings: list[str]


def heading_for(kind: str, usable: Collection[str]) -> str:
    """Return the heading for a kind of address, which an import reads as just that."""
    is_plain = _known_headings(usable).get(simplified(kind)) == ADDRESS_PREFIX + kind
    return kind if is_plain else ADDRESS_PREFIX + kind


def read_header(row: Row, usable: Collection[str]) -> Header:
    """Match the headings. `usable` are the kinds of address that the channels use."""
    known, headings = _known_headings(usable), {n: from_cell(c) for n, c in enumerate(row.cells)}
    headings = {position: heading for position, heading in headings.items() if heading}
    header = Header({}, frozenset(headings), [], [])
    if len(headings) > _MOST_HEADINGS:
        header.mistakes.append(Mistake("", f"has over {_MOST_HEADINGS} columns", line=row.line))
        return header
    for position, heading in headings.items():
        column = heading if heading.startswith(ADDRESS_PREFIX) else known.get(simplified(heading))
        if column in header.columns.values():
            header.mistakes.append(Mistake(heading, "this column comes twice", line=row.line))
        elif column:
            header.columns[position] = column
    absent = [name for name, column in known.items() if column not in header.columns.values()]
    for heading in (h for h in headings.values() if simplified(h) not in known):
        if heading.startswith(ADDRESS_PREFIX):
            continue
        # Going on without a misspelt column would lose what is in it.
        if near := get_close_matches(simplified(heading), absent, n=1, cutoff=_TYPO):
            meant = known[near[0]].removeprefix(ADDRESS_PREFIX)
            cause = f'unknown column; call it "{meant}", or less like that to have it ignored'
            header.mistakes.append(Mistake(heading, cause, line=row.line))
        else:
            header.warnings.append(f'the column "{heading}" is unknown, and is ignored')
    return header


def read_cell(column: str, cell: str) -> Any:
    """Return a cell's value, or `None` if it is empty. Raises `ValueError`."""
    if not (text := from_cell(cell)):
        return None
    if _SPREADSHEET_ERROR.fullmatch(cell.strip()):
        raise ValueError(f"{text} is a spreadsheet's error; format the column as text")
    if _ROUNDED.fullmatch(cell.strip()):
        raise ValueError(f"{text} has lost digits in a spreadsheet; format the column as text")
    try:
        return FIELDS.get(column, _ADDRESS).validate_python(
            split_names(text) if column == "groups" else text
        )
    except ValidationError as invalid:
        error = invalid.errors()[0]
        is_switch = error["type"] == "bool_parsing"
        raise ValueError("must be true or false" if is_switch else plain_message(error)) from None


def _known_headings(usable: Collection[str]) -> dict[str, str]:
    kinds = {simplified(k): ADDRESS_PREFIX + k for k in (*sorted(usable), *USUAL_ADDRESSES)}
    return kinds | {simplified(name): name for name in FIELDS}
