"""Choosing a language, and the daemon's own words in it."""

import tomllib
from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from babel import Locale, UnknownLocaleError

OWN_LANGUAGES = ("en", "fr", "de", "es", "zh")
_LEFT_TO_RIGHT = ("de", "en", "es", "fr", "it", "ja", "nl", "pl", "pt", "ru", "zh")


def best_language(available: Collection[str], *wanted: str) -> str:
    """For each wish in turn: `pt-BR`, then `pt`, then any `pt-…`. Failing all, English or any."""
    for wish in (*wanted, "en"):
        parts = wish.split("-")
        for length in range(len(parts), 0, -1):
            if (tag := "-".join(parts[:length])) in available:
                return tag
        for tag in available:
            if same_language(tag, wish):
                return tag
    return next(iter(available))


def same_language(one: str, other: str) -> bool:
    return one.partition("-")[0] == other.partition("-")[0]


def translated(texts: Mapping[str, str], *wanted: str) -> str:
    return texts[best_language(texts, *wanted)] if texts else ""


@lru_cache(256)
def locale_of(language: str) -> Locale:
    try:
        return Locale.parse(language, sep="-")
    except (UnknownLocaleError, ValueError):
        return locale_of(language.rpartition("-")[0] or "en")


def direction_of(language: str) -> str:
    # A locale's data takes megabytes, and a plain mail needs nothing else from it.
    is_known = language.partition("-")[0] in _LEFT_TO_RIGHT
    return "ltr" if is_known else locale_of(language).text_direction


class Words:
    """One language's file from a package's `words` folder."""

    def __init__(self, *wanted: str, package: str = "daemon.catalog") -> None:
        self.language = best_language(OWN_LANGUAGES, *wanted)
        self.table = _read_words(package, self.language)

    def say(self, key: str, **values: object) -> str:
        """A phrase with plural forms is chosen by `count`."""
        phrase = self.table[key]
        if isinstance(phrase, dict):
            form = locale_of(self.language).plural_form(int(str(values["count"])))
            phrase = phrase.get(form, phrase["other"])
        return str(phrase).format(**values)


@cache
def _read_words(package: str, language: str) -> Mapping[str, Any]:
    return tomllib.loads((files(package) / "words" / f"{language}.toml").read_text("utf-8"))
