"""Keeps a sensitive event's content out of the errors and answers that may quote it."""

import re
from collections.abc import Iterator, Mapping

from daemon.model.event import Event

_STATUS = re.compile(r"(?:HTTP )?[1-5][0-9]{2}\b(?: [245]\.[0-9]{1,3}\.[0-9]{1,3}\b)?")
_MOST_WORDS = 60
_LONGEST_WORD = 14
_PUNCTUATION = "()[]:;,.\"'"


def without_content(text: str, event: Event, *rendered: str) -> str:
    """Return `text`, of which for a sensitive event only a status and plain words are left.

    A quotation may be cut or encoded, so a word stays only if it cannot be part of one.
    """
    if not event.sensitive:
        return text
    own = (event.title, event.body, event.url, event.tags, event.payload, event.actions)
    content = " ".join([*_strings_in(own), *rendered]).casefold()
    status = found[0] if (found := _STATUS.match(text)) else ""
    kept = [status] if status else []
    for word in text[len(status) :].split(maxsplit=_MOST_WORDS)[:_MOST_WORDS]:
        letters = word.strip(_PUNCTUATION).casefold()
        if letters.isalpha() and len(letters) <= _LONGEST_WORD and letters not in content:
            kept.append(word)
        elif kept[-1:] != ["…"]:
            kept.append("…")
    return " ".join(kept)


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _strings_in(inner)
