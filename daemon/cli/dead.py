"""`tidings dead`."""

from typing import Annotated

import typer
from typer import Argument, Option

from daemon.cli.commands import group
from daemon.cli.deliveries import describe_recipient, describe_status
from daemon.cli.events import Before, Limit, headline
from daemon.cli.failure import ExitStatus, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, print_error, say, say_next_page

Ids = Annotated[list[str] | None, Argument(metavar="ID", help="From `tidings dead list`.")]
Channel = Annotated[str | None, Option(help="Those of this channel.")]
All = Annotated[bool, Option("--all", help="All of them.")]


def list_dead_letters(
    run: GlobalOptions, channel: Channel = None, limit: Limit = 20, before: Before = None
) -> None:
    """List dead and dropped deliveries, newest first."""
    page = run.daemon.get("/v1/dead-letters", channel=channel, limit=limit, before=before)
    run.show(page, _print_page)


def replay(run: GlobalOptions, ids: Ids = None, channel: Channel = None, all: All = False) -> None:
    """Queue dead letters again, with fresh attempts."""
    selection = _selection(ids, channel, all)
    result = run.daemon.post("/v1/dead-letters/replay", body=selection, no_timeout=True)
    run.show(result, lambda result: say(f"Replayed {result['replayed']}."))
    counts = [f"{result[what]} {what}" for what in ("skipped", "left") if result[what]]
    if missing := _missing(ids, result["replayed"] + result["skipped"] + result["left"]):
        counts.append(missing)
    if counts:
        why = "; ".join(f"{each['explanation']} ({each['count']})" for each in result["why_not"])
        print_error(": ".join(filter(None, [", ".join(counts), why])))
    if missing or result["left"]:
        raise typer.Exit(ExitStatus.FAILED)


def purge(run: GlobalOptions, ids: Ids = None, channel: Channel = None, all: All = False) -> None:
    """Give dead letters up for good."""
    selection = _selection(ids, channel, all)
    result = run.daemon.post("/v1/dead-letters/purge", body=selection, no_timeout=True)
    run.show(result, lambda result: say(f"Purged {result['purged']}."))
    if missing := _missing(ids, result["purged"]):
        print_error(f"{missing}; `tidings dead list` shows them")
        raise typer.Exit(ExitStatus.FAILED)


def _selection(ids: list[str] | None, channel: str | None, everything: bool) -> Json:
    if not (ids or channel or everything):
        raise UsageError("say which: their ids, --channel or --all")
    return {"ids": ids or None, "channel": channel, "all": everything}


def _missing(ids: list[str] | None, found: int) -> str | None:
    count = len(set(ids)) - found if ids else 0
    return f"{count} of the ids named no dead letter" if count else None


def _print_page(page: Json) -> None:
    if not page["items"]:
        say("No dead letters.")
    for letter in page["items"]:
        died = local_time(letter["finished_at"])
        say(f"{letter['id']}  {died}  {letter['channel']} to {describe_recipient(letter)}", "bold")
        say(f"  event {letter['event_id']}, {headline(letter)}")
        say(f"  {letter['status']}: {describe_status(letter)}")
    say_next_page(page)


app = group("Deliveries that were given up.", list=list_dead_letters, replay=replay, purge=purge)
