"""When a delayed message is due: a Unix time, a duration, or a day and a time in English."""

import re
from datetime import UTC, datetime, time, timedelta

from daemon.api.compat.ntfy.errors import BadRequest, Code

_LONGEST = timedelta(days=366)
_LONGEST_TEXT = 100
_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
    **dict.fromkeys(["w", "week", "weeks"], 604800),
}
_SPAN = rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})(?![a-z]) ?"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = re.compile(rf"(?:(?:on|next) )?\b(today|tomorrow|{'|'.join(_WEEKDAYS)})\b")
_CLOCK = re.compile(r"(?:at )?(\d\d?)(?::(\d\d))? ?(am|pm)?")


def due_time(delay: str, now: datetime) -> datetime:
    """Return when `delay` ends. A time such as "10am" is read in the time zone of `now`."""
    try:
        if len(delay) > _LONGEST_TEXT:
            raise ValueError(delay)
        due = _parse(" ".join(delay.lower().replace(",", " ").split()), now)
    except (ValueError, OverflowError, OSError):
        examples = 'write it like "30m", "tomorrow, 10am" or as a Unix time'
        raise BadRequest(Code.DELAY, f"cannot be understood; {examples}", "delay") from None
    # By timestamps: times in one zone are compared as a wall clock shows them.
    if due.timestamp() <= now.timestamp():
        due = due.replace(fold=1)  # On the night the clocks go back, it may come again.
    if due.timestamp() <= now.timestamp():
        raise BadRequest(Code.DELAY_TOO_SMALL, "is not in the future", "delay")
    if due > now + _LONGEST:
        raise BadRequest(Code.DELAY_TOO_LARGE, "is more than a year away", "delay")
    return due


def _parse(text: str, now: datetime) -> datetime:
    if text.isdigit():
        return datetime.fromtimestamp(int(text), UTC)
    if re.fullmatch(f"(?:in )?(?:{_SPAN})+", text):
        seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_SPAN, text))
        return now.astimezone(UTC) + timedelta(seconds=seconds)
    if re.match(r"\d{4}-", text):
        written = datetime.fromisoformat(text.upper())
        return written if written.tzinfo else written.replace(tzinfo=now.tzinfo)
    day, clock = _DAY.search(text), _DAY.sub("", text, count=1).strip()
    due = datetime.combine(now, _time_of(clock), now.tzinfo) if clock or not day else now
    if day is None:
        return due + timedelta(days=due <= now)
    if day[1] in _WEEKDAYS:
        days = (_WEEKDAYS.index(day[1]) - now.weekday()) % 7
        return due + timedelta(days=days or 7 * (due <= now))
    return due + timedelta(days=day[1] == "tomorrow")


def _time_of(text: str) -> time:
    found = _CLOCK.fullmatch(text.replace("noon", "12pm").replace("midnight", "12am"))
    if not found or (found[3] and int(found[1]) > 12):
        raise ValueError(text)
    hour = int(found[1]) % 12 + 12 * (found[3] == "pm") if found[3] else int(found[1])
    return time(hour, int(found[2] or 0))
