"""Language matching, and the daemon's own translated phrases."""

import math
import tomllib
from collections.abc import Collection, Iterable, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from babel import Locale, UnknownLocaleError

OWN_LANGUAGES = ("en", "fr", "de", "es", "zh")
_LEFT_TO_RIGHT = ("de", "en", "es", "fr", "it", "ja", "nl", "pl", "pt", "ru", "zh")
# A CLDR distance: `nb` takes `no`, but `uk` does not take `ru`, nor `ca` `es`.
_NEAR_IDENTICAL = 9


def best_language(available: Collection[str], *wanted: str) -> str:
    """Return the closest match for the first wanted tag that has one, else English, else any."""
    if len(available) > 1:
        for tag in (*wanted, "en"):
            if match := (tag if tag in available else _closest(tag, tuple(available))):
                return match
    return next(iter(available))


def has_match(available: Collection[str], wanted: str) -> bool:
    """Return whether any of them is the wanted language, or as good as."""
    return wanted in available or _closest(wanted, tuple(available)) is not None


@lru_cache(1024)
def _closest(wanted: str, available: tuple[str, ...]) -> str | None:
    """Return the nearest variant of the wanted language, else a near-identical language."""
    variants = [tag for tag in available if same_language(tag, wanted)]
    if len(variants) == 1:
        return variants[0]
    candidates = variants or [tag for tag in available if _distance(wanted, tag) <= _NEAR_IDENTICAL]
    # Of two that are equally near, the more general: `pt` before `pt-BR`.
    return min(candidates, key=lambda tag: (_distance(wanted, tag), len(tag)), default=None)


def _distance(wanted: str, available: str) -> float:
    # Imported late: its tables take megabytes, and most installations never have a choice to make.
    from langcodes import tag_distance
    from langcodes.tag_parser import LanguageTagError

    try:
        return tag_distance(wanted, available)
    except LanguageTagError:  # `Language` lets through some that BCP 47 does not, such as en-US-GB.
        return math.inf


def own_languages_among(tags: Iterable[str]) -> list[str]:
    """Return the tags that the daemon has words for.

    For tags from anonymous requests: langcodes keeps every tag that it has seen in memory.
    """
    return [tag for tag in tags if any(same_language(tag, own) for own in OWN_LANGUAGES)]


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
    """The phrases of the best-matching language, from a package's `words` and its folders."""

    def __init__(self, *wanted: str, package: str = "daemon.catalog") -> None:
        self.language = best_language(OWN_LANGUAGES, *wanted)
        self.table = _read_words(package, self.language)

    def say(self, key: str, **values: object) -> str:
        """Return the phrase with its values filled in. `count` chooses among plural forms."""
        phrase = self.table[key]
        if isinstance(phrase, dict):
            form = locale_of(self.language).plural_form(int(str(values["count"])))
            phrase = phrase.get(form, phrase["other"])
        return str(phrase).format(**values)


@cache
def _read_words(package: str, language: str) -> Mapping[str, Any]:
    root = files(package) / "words"
    found = (folder / f"{language}.toml" for folder in (root, *root.iterdir()))
    tables = (tomllib.loads(file.read_text("utf-8")) for file in found if file.is_file())
    return {key: phrase for table in tables for key, phrase in table.items()}
