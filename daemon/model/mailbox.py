"""Parses email addresses, so strictly that they can go into a command or a header as is."""

import re
from functools import lru_cache
from typing import NamedTuple

import idna

from daemon.model.text import cut_middle

_ATOM = r"[a-zA-Z0-9!#$%&'*+/=?^_`{|}~\x80-\U0010ffff-]+"
_LOCAL_PART = re.compile(rf"{_ATOM}(?:\.{_ATOM})*")
_LABEL = r"(?!-)[a-z0-9-]{1,63}(?<!-)"
_DOMAIN = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")
# An unquoted name holds no @, so that a list of addresses is not mistaken for a name.
_NAMED = re.compile(r'(?:"((?:[^"\\]|\\.)*)" *|([^<>@]*))<([^<>]*)>')


class Mailbox(NamedTuple):
    name: str
    address: str

    @property
    def domain(self) -> str:
        return self.address.rpartition("@")[2]


def parse_mailbox(text: str) -> Mailbox:
    """Read `a@b` or `Name <a@b>`. A comma belongs to the name: this is never a list."""
    text = text.strip()
    if not (named := _NAMED.fullmatch(text)):
        return Mailbox("", _checked(text))
    quoted, bare, address = named.groups()
    name = bare.strip() if quoted is None else re.sub(r"\\(.)", r"\1", quoted)
    return Mailbox(name, _checked(address.strip()))


def ascii_domain(domain: str) -> str:
    """Return the name as DNS knows it: lower case, and punycode where it is not ASCII."""
    try:
        # Not the standard library's codec, which turns faß.de into fass.de, someone else's domain.
        name = domain.lower() if domain.isascii() else idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        name = ""
    if not _DOMAIN.fullmatch(name):
        raise ValueError(f"{cut_middle(domain, 80)!r} is not a domain name")
    return name


@lru_cache(maxsize=1024)  # An address is checked at each stage of its way.
def _checked(address: str) -> str:
    try:
        if address.count("@") != 1:
            raise ValueError('it needs exactly one @, as in "ana@example.org"')
        local_part, domain = address.split("@")
        _check_local_part(local_part)
        checked = f"{local_part}@{ascii_domain(domain)}"
        if len(checked.encode()) > 254:
            raise ValueError("it is longer than 254 bytes")
    except ValueError as error:
        raise ValueError(f"{cut_middle(address, 80)!r} is not an email address: {error}") from None
    return checked


def _check_local_part(local_part: str) -> None:
    if not local_part:
        raise ValueError("nothing comes before the @")
    if not (_LOCAL_PART.fullmatch(local_part) and local_part.isprintable()):
        raise ValueError(
            "the part before the @ has a space, a control character, a stray dot"
            ' or one of ( ) < > [ ] : ; , \\ "'
        )
    if "=?" in local_part:  # some servers decode what follows, and deliver to someone else
        raise ValueError("the part before the @ has =? in it")
    if len(local_part.encode()) > 64:
        raise ValueError("the part before the @ is longer than 64 bytes")
