"""Template filters that format numbers, dates and plurals for the reader's locale."""

from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from babel import Locale, dates, lists, numbers

from daemon.catalog.languages import locale_of


class UserLocale(NamedTuple):
    language: str
    timezone: str
    text_language: str | None = None
    """That of the template, if it is not their own. Grammar follows it; dates and numbers don't."""

    @property
    def grammar(self) -> Locale:
        return locale_of(self.text_language or self.language)

    @property
    def babel(self) -> Locale:
        return locale_of(self.language)


def _local_time(user_locale: UserLocale, value: str | float) -> datetime:
    """Parse ISO 8601 or seconds since 1970. A time without an offset is taken as UTC."""
    if isinstance(value, str):
        moment = datetime.fromisoformat(value)
    else:
        moment = datetime.fromtimestamp(value, UTC)
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(ZoneInfo(user_locale.timezone))


def _date(user_locale: UserLocale, value: str | float, format: str = "medium") -> str:
    # A bare date is the same day everywhere.
    is_bare = isinstance(value, str) and len(value) == len("2026-01-31")
    day = date.fromisoformat(str(value)) if is_bare else _local_time(user_locale, value).date()
    return dates.format_date(day, format, user_locale.babel)


def _time(user_locale: UserLocale, value: str | float, format: str = "short") -> str:
    moment = _local_time(user_locale, value)
    return dates.format_time(moment, format, moment.tzinfo, user_locale.babel)


def _datetime(user_locale: UserLocale, value: str | float, format: str = "medium") -> str:
    return dates.format_datetime(_local_time(user_locale, value), format, locale=user_locale.babel)


def _duration(user_locale: UserLocale, seconds: float) -> str:
    return dates.format_timedelta(timedelta(seconds=seconds), locale=user_locale.grammar)


def duration_in_words(user_locale: UserLocale, seconds: float) -> str:
    """Return it in the smallest unit that keeps it readable: 90 minutes, not 2 hours."""
    span = timedelta(seconds=max(seconds, 1))
    return dates.format_timedelta(span, threshold=3, locale=user_locale.babel)


def _number(user_locale: UserLocale, value: float, format: str | None = None) -> str:
    return numbers.format_decimal(value, format, user_locale.babel)


def _percent(user_locale: UserLocale, value: float) -> str:
    return numbers.format_percent(value, locale=user_locale.babel)


def _currency(user_locale: UserLocale, value: float, currency: str) -> str:
    return numbers.format_currency(value, currency, locale=user_locale.babel)


def _and_list(user_locale: UserLocale, items: Iterable[object]) -> str:
    return lists.format_list([str(item) for item in items], locale=user_locale.grammar)


def _plural(
    user_locale: UserLocale, count: float, one: str = "", other: str = "", **forms: str
) -> str:
    form = {"one": one, **forms}.get(user_locale.grammar.plural_form(count)) or other
    return form.replace("#", _number(user_locale, count))


FILTERS: dict[str, Callable[..., Any]] = {
    "date": _date,
    "time": _time,
    "datetime": _datetime,
    "duration": _duration,
    "number": _number,
    "percent": _percent,
    "currency": _currency,
    "and_list": _and_list,
    "plural": _plural,
}
