"""`tidings send --wait`: follows an event until all its deliveries have ended."""

from collections.abc import Iterator

from daemon.cli.deliveries import describe_recipient, describe_status, fetch_event, unknown_names
from daemon.cli.failure import ExitStatus, Failure, Unreachable
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, colour_of, print_error, print_json, say
from daemon.model.delivery import Reason, Status

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.05, 1.0
_FAILED_STATUSES = (Status.DEAD, Status.DROPPED, Status.CANCELLED)
# Other reasons to skip a delivery are somebody's choice.
_FAILED_REASONS = (Reason.UNKNOWN_RECIPIENT, Reason.INVALID_ADDRESS, Reason.ADDRESS_OFF)


def wait_for(run: GlobalOptions, accepted: Json, seconds: float) -> int:
    """Print each delivery of the accepted event as it ends, and return the exit status."""
    event_id, event, reported = accepted["id"], None, set[str]()
    for event in _poll(run, event_id, seconds):
        _report(run, [d for d in event["deliveries"] if not _is_pending(d)], reported)
    if event is None:
        cause = f"event {event_id} was accepted, but the daemon no longer answers"
        raise Failure(cause, ExitStatus.STILL_PENDING, id=event_id)
    _report(run, event["deliveries"], reported)
    status, verdict = _verdict(event, unknown_names(event) or unknown_names(accepted))
    if run.as_json:
        print_json({"ok": not status, **event})
    elif not (status or event["deliveries"]):
        say(event.get("note") or "Nobody had to be told.")
    if verdict:
        print_error(f"event {event_id}: {verdict}")
    return status


def _poll(run: GlobalOptions, event_id: str, seconds: float) -> Iterator[Json]:
    """Yield the event's state until it has ended or `seconds` have passed."""
    import tenacity

    for attempt in tenacity.Retrying(
        # The event is on disk, so a restart of the daemon is no reason to give up.
        retry=tenacity.retry_if_exception_type(Unreachable)
        | tenacity.retry_if_result(_is_in_progress),
        wait=tenacity.wait_exponential(_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS, exp_base=1.5),
        stop=tenacity.stop_after_delay(seconds),
        retry_error_callback=lambda _: None,
    ):
        event = None
        with attempt:
            event = fetch_event(run.daemon, event_id)
        if event is not None:
            attempt.retry_state.set_result(event)
            yield event


def _report(run: GlobalOptions, deliveries: list[Json], reported: set[str]) -> None:
    for each in deliveries:
        if not run.as_json and each["id"] not in reported:
            reported.add(each["id"])
            line = f"{each['status']:9} {each['channel']} to {describe_recipient(each)}"
            say(f"{line}: {describe_status(each)}", colour_of(each["status"]))


def _verdict(event: Json, unknown: list[str]) -> tuple[int, str]:
    """Return the exit status and, unless that is 0, its cause."""
    if unknown:
        return ExitStatus.FAILED, f"it was not sent to {', '.join(unknown)}, unknown to the daemon"
    deliveries = [each for each in event["deliveries"] if not each["left_out"]]
    if failed := sum(
        d["status"] in _FAILED_STATUSES or d["reason"] in _FAILED_REASONS for d in deliveries
    ):
        return ExitStatus.FAILED, f"{failed} of {len(deliveries)} deliveries failed"
    if _is_in_progress(event):
        return ExitStatus.STILL_PENDING, "still under way after --timeout; the daemon goes on"
    # What reports a known state of an alert is meant to reach nobody.
    is_meant = event.get("update_kind") in ("ignored", "changed", "resolved")
    if not (is_meant or any(delivery["status"] == Status.SENT for delivery in deliveries)):
        return ExitStatus.FAILED, event.get("note") or "it reached nobody"
    return 0, ""


def _is_in_progress(event: Json) -> bool:
    return event["expanding"] or any(map(_is_pending, event["deliveries"]))


def _is_pending(delivery: Json) -> bool:
    return Status(delivery["status"]).is_pending
