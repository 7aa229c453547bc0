"""`tidings send --wait`: follows an event until all its deliveries have ended."""

import time
from collections.abc import Iterator
from contextlib import suppress

from daemon.cli.deliveries import event_in_full, whom, why
from daemon.cli.failure import ExitStatus, Failure, Unreachable
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, colour_of, complain, print_json, say
from daemon.model.delivery import Reason, Status

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_LOST = (Status.DEAD, Status.DROPPED, Status.CANCELLED)
# Other reasons to skip a delivery are somebody's choice.
_MISTAKES = (Reason.UNKNOWN_RECIPIENT, Reason.INVALID_ADDRESS, Reason.ADDRESS_OFF)


def wait_for(run: GlobalOptions, event_id: str, seconds: float) -> int:
    """Returns the exit status."""
    event, reported = None, set[str]()
    for event in _looks_at(run, event_id, seconds):
        _report(run, [d for d in event["deliveries"] if not _is_pending(d)], reported)
    if event is None:
        cause = f"event {event_id} was accepted, but the daemon no longer answers"
        raise Failure(cause, ExitStatus.STILL_PENDING, id=event_id)
    _report(run, event["deliveries"], reported)
    status, verdict = _verdict(event)
    if run.as_json:
        print_json({"ok": not status, **event})
    if verdict:
        complain(f"event {event_id}: {verdict}")
    return status


def _looks_at(run: GlobalOptions, event_id: str, seconds: float) -> Iterator[Json]:
    deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
    while True:
        # The event is on disk, so a restart of the daemon is no reason to give up.
        with suppress(Unreachable):
            yield (event := event_in_full(run.daemon, event_id))
            if not _is_under_way(event):
                return
        if (left := deadline - time.monotonic()) <= 0:
            return
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, _LONGEST_PAUSE)


def _report(run: GlobalOptions, deliveries: list[Json], reported: set[str]) -> None:
    for each in deliveries:
        if not run.as_json and each["id"] not in reported:
            reported.add(each["id"])
            line = f"{each['status']:9} {each['channel']} to {whom(each)}: {why(each)}"
            say(line, colour_of(each["status"]))


def _verdict(event: Json) -> tuple[int, str]:
    deliveries = event["deliveries"]
    if failed := sum(d["status"] in _LOST or d["reason"] in _MISTAKES for d in deliveries):
        return ExitStatus.FAILED, f"{failed} of {len(deliveries)} deliveries failed"
    if _is_under_way(event):
        return ExitStatus.STILL_PENDING, "still under way after --timeout; the daemon goes on"
    if not any(delivery["status"] == Status.SENT for delivery in deliveries):
        return ExitStatus.FAILED, event["note"] or "every delivery was skipped"
    return 0, ""


def _is_under_way(event: Json) -> bool:
    return event["expanding"] or any(map(_is_pending, event["deliveries"]))


def _is_pending(delivery: Json) -> bool:
    return Status(delivery["status"]).is_pending
