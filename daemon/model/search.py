"""The form in which texts are indexed and searched: words without case and accents."""

import re
import unicodedata

LONGEST_INDEX = 32_000
"""Of one event's distinct words, in characters."""
_LONGEST_TEXT = 200_000
_MOST_TERMS = 12
# Accents, Hebrew and Arabic vowel marks, soft hyphens and emoji variants.
_IGNORED = re.compile(r"[\x00\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u00ad\ufe0f]")
# Letters that Unicode does not take apart, and typographic apostrophes.
_PLAIN = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "\u2019": "'"}
)


def fold(text: str) -> str:
    """Return the text in lower case, without accents."""
    if text.isascii():
        return text.lower().replace("\0", "")
    return _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)


def words_of(*texts: str) -> str:
    """Return what is stored to find these texts: each of their words once."""
    words = fold(" ".join([text[:_LONGEST_TEXT] for text in texts])).split()
    return " ".join(dict.fromkeys(words))[:LONGEST_INDEX]


def terms_of(query: str | None) -> tuple[str, ...]:
    """Return a query's words. A text matches if it has each of them, also inside a longer one."""
    return tuple(sorted(words_of(query or "").split(), key=len, reverse=True)[:_MOST_TERMS])
