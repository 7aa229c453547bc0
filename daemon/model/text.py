"""Makes text fit to show: shortens it, cleans it, and words numbers."""

import re
from bisect import bisect_right
from collections.abc import Callable

CUT_MARK = " […] "
# No real grapheme is this long. The bound keeps a cut cheap in text that is all accents.
_LONGEST_GRAPHEME = 64
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_OTHER_LINE_BREAK = re.compile(r"\r++\n?|[\x0b\x0c\x85]")
# ECMA-48: colours and cursor moves, titles and hyperlinks, and short escapes such as tput's.
_TERMINAL_CODE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)"
    rf"|\x1b[ -/]?+[0-~]|{_CONTROL.pattern}"
)


def cut_middle(
    text: str, limit: int, size: Callable[[str], int] = len, mark: str = CUT_MARK
) -> str:
    """Return `text` if it fits `limit`, else its start, `mark` and its end, which together do.

    `size` measures a text, in bytes for example, and counts at least one for each character.
    If not even `mark` fits, the result is "…" or empty.
    """
    if len(text) <= limit and size(text) <= limit:
        return text
    if size(mark) > limit:
        return "…" if size("…") <= limit else ""

    def longest(most: int, room: int, candidate: Callable[[int], str]) -> int:
        return bisect_right(range(1, most + 1), room, key=lambda length: size(candidate(length)))

    most = min(len(text) - 1, limit)
    half = (limit + size(mark) + 1) // 2
    head = text[: grapheme_start(text, longest(most, half, lambda n: text[:n] + mark))]
    kept = longest(most - len(head), limit, lambda n: head + mark + text[-n:])
    return head + mark + text[grapheme_end(text, len(text) - kept) :]


def grapheme_start(text: str, index: int) -> int:
    """Return the last place up to `index` where a cut splits no accented letter, emoji or flag."""
    return _boundaries_around(text, index)[0]


def grapheme_end(text: str, index: int) -> int:
    """Return the first place from `index` on where a cut splits no grapheme."""
    return _boundaries_around(text, index)[1]


def _boundaries_around(text: str, index: int) -> tuple[int, int]:
    if not 0 < index < len(text):
        return index, index
    import regex  # here, so that a process that cuts nothing never loads it

    first, last = max(0, index - _LONGEST_GRAPHEME), index + _LONGEST_GRAPHEME
    for grapheme in regex.finditer(r"\X", text, pos=first, endpos=last):
        start, end = grapheme.span()
        if start < index < end and end - start < _LONGEST_GRAPHEME:
            return start, end
    return index, index


def counted(count: int, one: str, several: str = "") -> str:
    """Return the number with its noun, such as "1 person" or "1,200 people"."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def format_size(size: int) -> str:
    """Return a number of bytes roughly, such as "340 kB" or "1.2 MB"."""
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= 0.9995 * factor:
            return f"{size / factor:.{1 if size < 10 * factor else 0}f} {unit}"
    return f"{size} B"


def without_controls(text: str) -> str:
    """Return `text` without terminal codes, and without control characters but tab and newline."""
    if not _CONTROL.search(text):
        return text
    # A progress bar redraws its line after a lone carriage return.
    return _TERMINAL_CODE.sub("", _OTHER_LINE_BREAK.sub("\n", text))
