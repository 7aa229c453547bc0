"""Writes a tenant's people as CSV."""

import csv
import io
from collections.abc import Iterator, Sequence

from daemon.loading import Setup
from daemon.model.recipient import Recipient
from daemon.people.cells import join_names, to_cell
from daemon.people.columns import FIELDS, USUAL_ADDRESSES, heading_for
from daemon.store import Transaction

_PAGE = 500


def export_people(tx: Transaction, setup: Setup, tenant: str) -> bytes:
    """Return the people as they are reached, with their own choices."""
    used = {kind for page in _pages(tx, tenant) for person in page for kind in person.addresses}
    kinds = [*USUAL_ADDRESSES, *sorted(used.difference(USUAL_ADDRESSES))]
    headings = [heading_for(kind, setup.config.address_kinds) for kind in kinds]
    writer = csv.writer(file := io.StringIO())
    writer.writerow(map(to_cell, (*FIELDS, *headings)))
    for page in _pages(tx, tenant):
        groups = tx.groups.of_people(tenant, [person.id for person in page])
        for person in page:
            fields = (
                join_names(sorted(groups.get(person.id, ())))
                if name == "groups"
                else _text(person, name)
                for name in FIELDS
            )
            addresses = (person.addresses.get(kind, "") for kind in kinds)
            writer.writerow(map(to_cell, (*fields, *addresses)))
    text = file.getvalue()
    # Without the mark, Excel reads it in the system's old code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _text(person: Recipient, field: str) -> str:
    value = getattr(person, field)
    return str(value).lower() if isinstance(value, bool) else value or ""


def _pages(tx: Transaction, tenant: str) -> Iterator[Sequence[Recipient]]:
    after = ""
    while page := tx.recipients.page(tenant, after, _PAGE):
        yield page
        after = page[-1].id
