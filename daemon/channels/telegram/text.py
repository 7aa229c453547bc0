"""Measures, joins and cleans styled text for Telegram. `Body.html` is not used."""

import re
from dataclasses import replace

from daemon.channels import Body

_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")
_LINE_BREAKS = re.compile("\r\n?|[\u2028\u2029]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")
_VISIBLE = re.compile(
    r"[^\s\u030a\u0333\u033f\u180e\u200b-\u200f\u202a-\u202e\u2800\ufeff\ufffc"
    r"\U000e0000-\U000e007f]"
)
_TAB_STOP = 8


def units(text: str) -> int:
    """Return the length in UTF-16 units, in which entities are placed: an emoji counts two."""
    return len(text.encode("utf-16-le")) // 2


def is_blank(text: str) -> bool:
    """Return whether Telegram would call `text` empty."""
    return not _VISIBLE.search(text)


def join(*bodies: Body) -> Body:
    text, spans = "", []
    for body in bodies:
        shift = len(text)
        spans += [replace(s, start=s.start + shift, end=s.end + shift) for s in body.spans]
        text += body.text
    return Body(text, tuple(spans))


def excerpt(body: Body, start: int, end: int) -> Body:
    spans = (
        replace(span, start=max(span.start, start) - start, end=min(span.end, end) - start)
        for span in body.spans
        if max(span.start, start) < min(span.end, end)
    )
    return Body(body.text[start:end], tuple(spans))


def clean(body: Body) -> Body:
    """Replace the control characters that Telegram's own cleaning would garble.

    It makes one space of a tab and of the ESC that starts a colour code, and it deletes every
    line break but LF.
    """
    edges = {len(body.text), *(edge for span in body.spans for edge in (span.start, span.end))}
    pieces, moved, length, column, done = [], {}, 0, 0, 0
    for offset in sorted(edges):
        piece = _clean_piece(body.text[done:offset], column)
        pieces.append(piece)
        length += len(piece)
        column = (len(piece.rpartition("\n")[2]) + (0 if "\n" in piece else column)) % _TAB_STOP
        moved[offset], done = length, offset
    spans = (replace(span, start=moved[span.start], end=moved[span.end]) for span in body.spans)
    return Body("".join(pieces), tuple(spans))


def _clean_piece(text: str, column: int) -> str:
    text = _LINE_BREAKS.sub("\n", _TERMINAL_CODES.sub("", text))
    text = _SURROGATES.sub("\ufffd", _CONTROLS.sub(" ", text))
    return (" " * column + text).expandtabs(_TAB_STOP)[column:]
