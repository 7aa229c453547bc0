"""Reads the times that options take. One without an offset is in the local time zone."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from daemon.cli.failure import UsageError
from daemon.config.durations import parse_duration

_LATEST_START = timedelta(minutes=15)


def parse_send_at(given: str, *, may_be_a_repeat: bool) -> datetime:
    """Return the time that `--at` names. One that is well past is most likely mistyped."""
    moment = parse_future("--at", given)
    if moment < datetime.now(UTC) - _LATEST_START and not may_be_a_repeat:
        raise UsageError(f"--at {moment:%F %R} is in the past; leave it out to send now")
    return moment


def parse_future(option: str, given: str) -> datetime:
    if moment := _parse(given.removeprefix("+"), direction=1):
        return moment
    raise UsageError(f"{option} must be a time such as 2030-01-31T09:00, or a delay such as 2h")


def parse_past(option: str, given: str | None, *, is_end: bool = False) -> str | None:
    """Return a time or an age as the API takes it. A date as the end includes that day."""
    if given is None:
        return None
    if is_end:
        with suppress(ValueError, OverflowError):
            given = f"{date.fromisoformat(given) + timedelta(days=1)}"
    if moment := _parse(given, direction=-1):
        return moment.isoformat()
    raise UsageError(f"{option} must be like 2030-01-31 or 2030-01-31T09:00, or an age such as 2h")


def _parse(given: str, direction: int) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return datetime.now(UTC) + direction * timedelta(seconds=parse_duration(given))
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(given).astimezone()
    return None
