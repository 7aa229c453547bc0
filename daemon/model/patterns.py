"""Patterns for text, in which only `*` and `?` are special: brackets are common in titles."""

import fnmatch
import re
from functools import lru_cache


def expression_of(patterns: tuple[str, ...]) -> str:
    """Return a regular expression for a whole text that fits any of them. It never backtracks."""
    return "|".join(fnmatch.translate(each.replace("[", "[[]")) for each in patterns)


def matches_any(patterns: tuple[str, ...], text: str) -> bool:
    """Compare without regard to case."""
    return _compiled(patterns).match(text) is not None


@lru_cache(1024)
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(expression_of(patterns), re.IGNORECASE)
