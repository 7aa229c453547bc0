"""Finds people by their id, name or address, ignoring case and accents."""

from collections.abc import Iterator
from itertools import islice

from daemon.model.recipient import Recipient
from daemon.model.search import fold, terms_of
from daemon.store import Transaction
from daemon.store.history import Addressee

_MOST_NAMED = 200


def search_people(tx: Transaction, tenant: str, query: str) -> Iterator[Recipient]:
    """Yield those who have each word of the query in their id, name or addresses."""
    terms = terms_of(query)
    for person in tx.recipients.matching(tenant, terms):
        text = fold(" ".join([person.id, person.name, *person.addresses.values()]))
        if all(term in text for term in terms):
            yield person


def addressee(tx: Transaction, tenant: str | None, text: str) -> Addressee:
    """Return whom a text names: by id, by address, or by whole words of their name."""
    terms = terms_of(text)
    if not terms or (tenant and tx.recipients.existing(tenant, [text])):
        return Addressee(text)
    found = list(islice(_named(tx, tenant, terms), _MOST_NAMED))
    exact = [person for person in found if person.id == text]
    people = [(person.tenant, person.id) for person in exact or found]
    return Addressee(text, people, may_be_address=True)


def _named(tx: Transaction, tenant: str | None, terms: tuple[str, ...]) -> Iterator[Recipient]:
    for person in tx.recipients.matching(tenant, terms):
        texts = (person.id, person.name, *person.addresses.values())
        if any(set(fold(text).split()).issuperset(terms) for text in texts):
            yield person
