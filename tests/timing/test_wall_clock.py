"""When quiet hours end, against a search that knows nothing of time zones' rules."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daemon.model.event import Priority
from daemon.model.quiet_hours import normalize_quiet_hours, quiet_hold
from daemon.model.recipient import Recipient
from tests.timing.support import HOUR, seconds

CLOCK_CHANGES = [
    ("Europe/Paris", "2027-03-28T01:00Z"),
    ("Europe/Paris", "2027-10-31T01:00Z"),
    ("America/Santiago", "2024-09-08T04:00Z"),  # at midnight
    ("America/Santiago", "2024-04-07T03:00Z"),
    ("Australia/Lord_Howe", "2024-10-05T15:30Z"),  # by half an hour
    ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # by a whole day
    ("Asia/Kathmandu", "2027-01-01T00:00Z"),  # none
]
DAY = 24 * 60
minutes = st.integers(0, DAY - 1) | st.integers(-90, 210).map(lambda minute: minute % DAY)
offsets = st.integers(-26 * HOUR, 2 * HOUR) | st.integers(-HOUR, HOUR)


def end_of_hold(hours, zone, now):
    sleeper = Recipient("default", "ana", timezone=zone, quiet_hours=hours)
    hold = quiet_hold(sleeper, Priority.NORMAL, "UTC", now)
    return hold and hold.release_at


@settings(max_examples=600)
@given(
    st.sampled_from(CLOCK_CHANGES), st.lists(minutes, min_size=2, max_size=2, unique=True), offsets
)
def test_a_hold_ends_at_the_first_minute_that_is_not_quiet(change, hours, offset):
    (zone, moment), (start, end) = change, hours
    quiet = {divmod((start + n) % DAY, 60) for n in range((end - start) % DAY)}
    now = seconds(moment) + offset
    minute = now - now % 60
    while datetime.fromtimestamp(minute, ZoneInfo(zone)).timetuple()[3:5] in quiet:
        minute += 60
    written = "-".join(f"{each // 60:02}:{each % 60:02}" for each in hours)
    assert end_of_hold(written, zone, now) == (minute if minute > now else None)


def test_an_end_that_the_clocks_skip_comes_when_they_jump():
    now = seconds("2027-03-28T01:45+01:00")
    assert end_of_hold("22:00-02:30", "Europe/Paris", now) == seconds("2027-03-28T03:00+02:00")


@pytest.mark.parametrize(
    ("written", "meant"),
    [(" 9:00 – 24:00 ", "09:00-00:00"), ("OFF", "off"), ("22:00-7:00", "22:00-07:00")],
)
def test_quiet_hours_may_be_written_loosely(written, meant):
    assert normalize_quiet_hours(written) == meant
