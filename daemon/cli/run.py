"""`tidings run`: wraps a job. Nothing that goes wrong with the daemon changes how the job ends."""

import os
import resource
import signal
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from daemon.cli import event_options as given
from daemon.cli.child import AWAITED, FORWARDED, Ended, open_standard_files, run_child
from daemon.cli.failure import UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import print_error
from daemon.cli.retrying import retry_until
from daemon.model.event import Priority

_OUTPUT_BYTES = 10_001  # One more than the daemon keeps, so that it marks the cut.
_ANSWER_SECONDS = 10.0
_RESTART_SECONDS, _RETRY_SECONDS = 5.0, 0.25
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


def run_job(
    run: GlobalOptions,
    command: Annotated[list[str], Argument(metavar="-- COMMAND")],
    heartbeat: Annotated[
        str | None, Option(metavar="NAME", help="Ping its start and its end.")
    ] = None,
    title: given.Title = None,
    type: given.Type = None,
    to: given.To = None,
    channels: given.Channels = None,
    priority: given.PriorityOption = None,
) -> None:
    """Run a command, and ping a heartbeat or else notify if it fails."""
    if heartbeat and any((title, type, to, channels, priority)):
        raise UsageError(
            "with --heartbeat, the config says who is told; leave out the other options"
        )
    open_standard_files()
    mask, run_id = signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED), str(uuid.uuid4())

    def ping(suffix: object, output: bytes = b"") -> None:
        # The token goes in a header, so the path has a dash in its place.
        path, query = f"/v1/ping/-/{{}}/{suffix}", {"rid": run_id}
        with run.daemon.request(
            "POST", path, heartbeat or "", content=output, params=query, seconds=_ANSWER_SECONDS
        ):
            pass

    def start() -> None:
        if heartbeat:
            with suppress(Exception):  # The report of the end says what is wrong.
                ping("start")

    def report(ended: Ended, seconds: float) -> None:
        if heartbeat:
            ping(ended.exit_status, ended.tail)
        elif ended.status:
            # Not the arguments, which may hold a password.
            event = {"title": title or f"{Path(command[0]).name} failed on {socket.gethostname()}"}
            body = _describe(ended, seconds)
            fields = {"type": type or "job.failed", "to": to, "channels": channels, "body": body}
            fields |= {"priority": priority or Priority.HIGH}
            once = {"Idempotency-Key": run_id}
            run.daemon.post(
                "/v1/events", body=event | fields, headers=once, seconds=_ANSWER_SECONDS
            )

    # Beside the command, so that a daemon that hangs does not delay it.
    starting = threading.Thread(target=start)
    starting.start()
    began = time.monotonic()
    ended = _run(command, mask)
    seconds = time.monotonic() - began
    starting.join()
    try:
        _retry_during_restart(lambda: report(ended, seconds))
    except Exception as error:
        whom = f'the heartbeat "{heartbeat}"' if heartbeat else "the daemon"
        with suppress(OSError):
            print_error(f"{whom} was not told how {command[0]} ended: {error}")
    _end_like(ended)


def _run(command: list[str], mask: set[int | signal.Signals]) -> Ended:
    try:
        return run_child(command, _OUTPUT_BYTES, mask)
    except (OSError, ValueError) as error:
        cause = f"cannot run {command[0]}: {getattr(error, 'strerror', error)}"
        print_error(cause)
        status = _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
        return Ended(status, cause.encode(errors="replace"))


def _retry_during_restart(call: Callable[[], None]) -> None:
    """Call it until the daemon answers, for about as long as a restart takes or until a signal."""
    deadline = time.monotonic() + _RESTART_SECONDS
    retry_until(deadline, _RETRY_SECONDS, call, lambda: FORWARDED & signal.sigpending())


def _describe(ended: Ended, seconds: float) -> str:
    from daemon.config.values import format_duration

    how = f"ended with exit status {ended.status}"
    if ended.status < 0:
        how = f"was killed by signal {-ended.status} ({signal.strsignal(-ended.status)})"
    mark = "[…]\n" if len(ended.tail) == _OUTPUT_BYTES else ""
    output = mark + ended.tail.decode(errors="replace")
    return f"It {how} after {format_duration(seconds)}.\n\n{output}".rstrip()


def _end_like(ended: Ended) -> None:
    """Die by the command's signal if it had one, so that a shell or systemd sees the same."""
    if ended.status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-ended.status, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-ended.status})
        os.kill(os.getpid(), -ended.status)
    raise typer.Exit(ended.exit_status)
