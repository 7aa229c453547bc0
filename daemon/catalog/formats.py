"""Template filters that write numbers, dates and plurals the reader's way."""

from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from babel import Locale, dates, lists, numbers

from daemon.catalog.languages import locale_of


class Reader(NamedTuple):
    language: str
    timezone: str

    @property
    def locale(self) -> Locale:
        return locale_of(self.language)


def _moment(reader: Reader, value: str | float) -> datetime:
    """From ISO 8601 or seconds since 1970. A time without an offset is taken as UTC."""
    if isinstance(value, str):
        moment = datetime.fromisoformat(value)
    else:
        moment = datetime.fromtimestamp(value, UTC)
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(ZoneInfo(reader.timezone))


def _date(reader: Reader, value: str | float, format: str = "medium") -> str:
    # A bare date is the same day everywhere.
    is_bare = isinstance(value, str) and len(value) == len("2026-01-31")
    day = date.fromisoformat(str(value)) if is_bare else _moment(reader, value).date()
    return dates.format_date(day, format, reader.locale)


def _time(reader: Reader, value: str | float, format: str = "short") -> str:
    moment = _moment(reader, value)
    return dates.format_time(moment, format, moment.tzinfo, reader.locale)


def _datetime(reader: Reader, value: str | float, format: str = "medium") -> str:
    return dates.format_datetime(_moment(reader, value), format, locale=reader.locale)


def _duration(reader: Reader, seconds: float) -> str:
    return dates.format_timedelta(timedelta(seconds=seconds), locale=reader.locale)


def _number(reader: Reader, value: float, format: str | None = None) -> str:
    return numbers.format_decimal(value, format, reader.locale)


def _percent(reader: Reader, value: float) -> str:
    return numbers.format_percent(value, locale=reader.locale)


def _currency(reader: Reader, value: float, currency: str) -> str:
    return numbers.format_currency(value, currency, locale=reader.locale)


def _and_list(reader: Reader, items: Iterable[object]) -> str:
    return lists.format_list([str(item) for item in items], locale=reader.locale)


def _plural(reader: Reader, count: float, one: str = "", other: str = "", **forms: str) -> str:
    form = {"one": one, **forms}.get(reader.locale.plural_form(count)) or other
    return form.replace("#", _number(reader, count))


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
