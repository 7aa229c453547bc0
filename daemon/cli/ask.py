"""`tidings ask`: sends a question, and waits for a person to answer it."""

import secrets
import signal
import time
from contextlib import suppress
from typing import Annotated

from typer import Option

from daemon.cli import event_options as given
from daemon.cli.attaching import Attach, open_files, post_event
from daemon.cli.deliveries import warn_of_unknown
from daemon.cli.failure import ExitStatus, Failure, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json
from daemon.cli.retrying import retry_until
from daemon.model.delivery import Status
from daemon.model.question import MOST_ACTIONS, QuestionState

_RETRY_SECONDS = 0.5
_RESTART_SECONDS = 10.0
_POLL = "25s"


def ask(
    run: GlobalOptions,
    words: given.Words = None,
    options: Annotated[
        list[str] | None,
        Option("--option", metavar="ID[=LABEL]", help="An answer; up to 3. Default: yes and no."),
    ] = None,
    timeout: Annotated[str, Option(metavar="DURATION", help="How long it stays open.")] = "1h",
    title: given.Title = None,
    type: given.Type = None,
    to: given.To = None,
    channels: given.Channels = None,
    priority: given.PriorityOption = None,
    link: given.Link = None,
    markdown: given.Markdown = False,
    payload: given.Payload = None,
    attach: Attach = None,
    idempotency_key: Annotated[
        str | None, Option(help="A repeat with this key waits for the same question.")
    ] = None,
) -> None:
    """Ask a question, and print the first answer. Exits with 4 if none comes in time."""
    seconds, files = given.parse_seconds("--timeout", timeout), open_files(run, attach)
    event = given.event_of(
        title,
        type,
        to,
        channels,
        priority,
        link,
        tags=None,
        markdown=markdown,
        payload=payload,
        subject=None,
        actor=None,
        at=None,
        expire_after=None,
    )
    event |= {
        "actions": None if type and not options else _actions(options or ["yes=Yes", "no=No"]),
        "answer_within": given.check_duration("--timeout", timeout),
        "body": given.body_of(words, may_be_piped=False),
    }
    if not (event["body"] or title or type):
        raise UsageError("there is nothing to ask: give a question, --title or --type")
    key = idempotency_key or secrets.token_hex(16)
    run.daemon  # noqa: B018 - without a daemon to start with, there is no restart to wait for.
    accepted = retry_until(
        time.monotonic() + _RESTART_SECONDS,
        _RETRY_SECONDS,
        lambda: post_event(run, event, files, key),
    )
    warn_of_unknown(accepted)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        reply = _await_answer(run, accepted["id"], time.monotonic() + seconds + _RESTART_SECONDS)
    except (KeyboardInterrupt, Failure):
        # Nobody would act on an answer any more, so it must not look as if they would.
        with suppress(Failure):
            run.daemon.post("/v1/events/cancel", body={"ids": [accepted["id"]]})
        raise
    if reply["state"] == QuestionState.EXPIRED:
        cause = f"nobody answered within {event['answer_within']}"
        raise Failure(cause, ExitStatus.STILL_PENDING, id=accepted["id"], **reply)
    if reply["state"] != QuestionState.ANSWERED:
        raise Failure("the question was withdrawn", id=accepted["id"], **reply)
    run.show({"id": accepted["id"], **reply}, lambda reply: print(reply["answer"]))


def _actions(options: list[str]) -> list[Json]:
    if len(options) > MOST_ACTIONS:
        raise UsageError(f"there may be {MOST_ACTIONS} of --option at most")
    pairs = (option.partition("=") for option in options)
    return [{"id": answer, "label": label or answer} for answer, _, label in pairs]


def _await_answer(run: GlobalOptions, event_id: str, deadline: float) -> Json:
    """Return the question once it is closed. The daemon decides when its time is up."""
    event = retry_until(deadline, _RETRY_SECONDS, lambda: run.daemon.get("/v1/events/{}", event_id))
    is_on_its_way = (
        event["expanding"] or event["escalation"] or event["counts"].keys() - {Status.SKIPPED}
    )
    if not is_on_its_way:
        raise Failure(f"the question reached nobody; `tidings events show {event_id}` says why")
    while True:
        reply = retry_until(
            deadline,
            _RETRY_SECONDS,
            lambda: run.daemon.get("/v1/events/{}/answer", event_id, wait=_POLL),
        )
        if reply["state"] != QuestionState.OPEN:
            return reply
        time.sleep(_RETRY_SECONDS)  # A daemon that is stopping answers at once.
