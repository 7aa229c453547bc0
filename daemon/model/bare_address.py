"""A bare address: an email address in an audience that belongs to no stored person.

It has a name like any recipient, which holds the address and the language. So queues, threads and
fallbacks treat it as a person who has that address and nothing else.
"""

from typing import NamedTuple

ADDRESS_KIND = "email"
# A control character, so that no name from a config or a request can pass for one of these.
_MARK = "\x7f"
BARE_NAMES = (_MARK, chr(ord(_MARK) + 1))
"""All their names sort from the first of these up to the second."""


class BareAddress(NamedTuple):
    email: str
    language: str | None = None

    @property
    def name(self) -> str:
        return f"{_MARK}{self.email}{_MARK}{self.language or ''}"

    @classmethod
    def of(cls, name: str) -> "BareAddress":
        email, _, language = name.removeprefix(_MARK).partition(_MARK)
        return cls(email, language or None)


def is_bare(name: str) -> bool:
    return name.startswith(_MARK)


def person_id(name: str | None) -> str | None:
    """Return a recipient's name if it is a person's id, and not a bare or own address."""
    return None if not name or is_bare(name) else name


def identity(name: str) -> str:
    """Return what is the same for a bare address in every language and letter case."""
    return BareAddress(BareAddress.of(name).email.lower()).name if is_bare(name) else name


def name_in_words(name: str) -> str:
    return BareAddress.of(name).email if is_bare(name) else name
