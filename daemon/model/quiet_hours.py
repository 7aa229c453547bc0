"""Quiet hours, in the person's local time."""

import re
from datetime import datetime, time
from functools import lru_cache
from zoneinfo import ZoneInfo

from daemon.model.delivery import Hold
from daemon.model.event import Priority
from daemon.model.recipient import Recipient

OFF = "off"
PERSONAL_DIGEST = "quiet"
"""The digest key of all waits that a person has chosen."""
_CLOCK = r"\s*([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)\s*"


def normalize_quiet_hours(text: str) -> str:
    if text.strip().lower() == OFF:
        return OFF
    match = re.fullmatch(f"{_CLOCK}[-–]{_CLOCK}", text)
    if match is None:
        raise ValueError(f'{text!r} is not like "22:00-07:00", or "{OFF}"')
    start, end = (f"{int(match[i]) % 24:02}:{match[i + 1]}" for i in (1, 3))
    if start == end:
        raise ValueError("must not start and end at the same time")
    return f"{start}-{end}"


def normalize_time_of_day(text: str) -> str:
    if (match := re.fullmatch(_CLOCK, text)) is None:
        raise ValueError(f'{text!r} is not like "08:00"')
    return f"{int(match[1]) % 24:02}:{match[2]}"


def quiet_hold(
    person: Recipient | None, priority: Priority, default_zone: str, now: float
) -> Hold | None:
    """Return the hold for a message to this person, or `None` outside their quiet hours."""
    if person is None or person.quiet_hours is None or person.quiet_hours == OFF:
        return None
    if priority is Priority.CRITICAL and person.critical_breaks_quiet:
        return None
    minute = int(now // 60 * 60)
    end = _end_of_quiet_hours(person.quiet_hours, person.timezone or default_zone, minute)
    return Hold(end, end, PERSONAL_DIGEST) if end > now else None


@lru_cache(1024)
def _end_of_quiet_hours(quiet_hours: str, zone_name: str, minute: int) -> int:
    start, end = map(time.fromisoformat, quiet_hours.split("-"))
    zone = ZoneInfo(zone_name)

    def is_quiet(moment: int) -> bool:
        clock = datetime.fromtimestamp(moment, zone).time()
        return start <= clock < end if start < end else not end <= clock < start

    if not is_quiet(minute):
        return minute
    here = datetime.fromtimestamp(minute, zone)
    usual = minute + 60 * (((end.hour - here.hour) * 60 + end.minute - here.minute) % (24 * 60))
    if datetime.fromtimestamp(usual, zone).utcoffset() == here.utcoffset():
        return usual
    # On the night the clocks change, the end may come twice or not at all.
    while is_quiet(minute):
        minute += 60
    return minute
