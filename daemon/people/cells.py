"""The cells of a CSV file, written so that a spreadsheet neither runs nor alters them."""

import re
from collections.abc import Iterable

_FORMULA = r"""[ "]*[=+\-@＝＋－＠]"""
# An apostrophe goes before a formula or error, a number that would lose digits, and white
# space that an import would strip. What starts with one already gets another, so none is lost.
_NUMBER = r"(?:0\d+|\d{12,}|\d[\d.,]*E\+\d+)\Z"
_AT_THE_START = rf"'*(?:{_FORMULA}|{_NUMBER}|\#|\s|.*\s\Z)"
# Where the separator is the semicolon, a spreadsheet starts a new cell in the middle of ours.
_INSIDE = r"(?<=[;\t\r\n])"
_TO_PROTECT = re.compile(rf"\A(?={_AT_THE_START})|{_INSIDE}(?='*{_FORMULA})", re.DOTALL)
_PROTECTION = re.compile(rf"\A'(?={_AT_THE_START})", re.DOTALL)
_INNER_PROTECTION = re.compile(rf"{_INSIDE}'(?='*{_FORMULA})")
_LIST_ITEM = re.compile(r'\s*"((?:[^"]|"")+)"\s*(?=[,;\n]|\Z)|([^,;\n]+)')


def to_cell(text: str) -> str:
    return _TO_PROTECT.sub("'", text)


def from_cell(cell: str) -> str:
    """Return the text that `to_cell` was given, or what somebody typed, without stray spaces."""
    text, is_protected = _PROTECTION.subn("", cell)
    return _INNER_PROTECTION.sub("", text if is_protected else text.strip())


def join_names(names: Iterable[str]) -> str:
    def quoted(name: str) -> str:
        is_plain = name == name.strip() and not re.search('[,;"]', name)
        return name if is_plain else '"{}"'.format(name.replace('"', '""'))

    return ", ".join(map(quoted, names))


def split_names(text: str) -> list[str]:
    """Return the names in a list that has commas, semicolons or line breaks between them."""
    names = (quoted.replace('""', '"') or bare.strip() for quoted, bare in _LIST_ITEM.findall(text))
    return list(dict.fromkeys(filter(None, names)))
