"""`tidings why`."""

from typing import Annotated

from typer import Argument

from daemon.cli.deliveries import describe_status
from daemon.cli.events import Before, Limit, headline
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, colour_of, local_time, say, say_next_page


def why(
    run: GlobalOptions,
    recipient: Annotated[str, Argument(metavar="PERSON", help="Their id.")],
    limit: Limit = 10,
    before: Before = None,
) -> None:
    """Say what the latest events had for a person on each channel, or why they had nothing."""
    path = "/v1/recipients/{}/events"
    run.show(run.daemon.get(path, recipient, all="true", limit=limit, before=before), _print_page)


def _print_page(page: Json) -> None:
    if not page["items"]:
        say("No events.")
    for event in page["items"]:
        say(f"{event['event_id']}  {local_time(event['created_at'])}  {headline(event)}", "bold")
        for each in event["deliveries"]:
            line = f"  {each['status']:9} {each['channel']}: {describe_status(each)}"
            say(line, colour_of(each["status"]))
        for sentence in event["why_not"]:
            say(f"  {sentence}")
    say_next_page(page)
