"""`tidings events`."""

import json
from typing import Annotated

from typer import Argument, Option

from daemon.cli.deliveries import (
    describe_recipient,
    describe_status,
    fetch_event,
    print_escalation,
    unknown_names,
)
from daemon.cli.global_options import GlobalOptions, group
from daemon.cli.output import Json, local_time, say, say_block, say_next_page, shortened, table

Limit = Annotated[int, Option("--limit", "-n", min=1, help="How many to show; at most 1,000.")]
Before = Annotated[str | None, Option(help="Go on from an earlier page.")]


def list_events(
    run: GlobalOptions,
    type: Annotated[str | None, Option(help="Only those of this type.")] = None,
    search: Annotated[str | None, Option(help="Only those with this text.")] = None,
    recipient: Annotated[str | None, Option(help="Only those for this recipient.")] = None,
    channel: Annotated[str | None, Option(help="Only those over this channel.")] = None,
    status: Annotated[str | None, Option(help="Only those with such a delivery.")] = None,
    limit: Limit = 20,
    before: Before = None,
) -> None:
    """List events, newest first."""
    page = run.daemon.get(
        "/v1/events",
        type=type,
        q=search,
        recipient=recipient,
        channel=channel,
        status=status,
        limit=limit,
        before=before,
    )
    run.show(page, _print_page)


def show(run: GlobalOptions, event_id: Annotated[str, Argument(metavar="ID")]) -> None:
    """Say who got an event, who did not, and why."""
    run.show(fetch_event(run.daemon, event_id), _print_event)


def _print_page(page: Json) -> None:
    if not page["items"]:
        say("No events.")
        return
    table(
        ["ID", "TIME", "DELIVERIES", "EVENT"],
        ([e["id"], local_time(e["created_at"]), _counts(e), headline(e)] for e in page["items"]),
    )
    say_next_page(page)


def _counts(event: Json) -> str:
    return ", ".join(f"{count} {status}" for status, count in event["counts"].items()) or "none"


def headline(event: Json) -> str:
    text = shortened(event.get("title") or event.get("body") or "")
    return ": ".join(filter(None, [event["type"], text]))


def _print_event(event: Json) -> None:
    fields = {
        "Event": event["id"],
        "Accepted": f"{local_time(event['created_at'])} from {event['publisher'] or 'the daemon'}",
        "Send at": event["send_at"] and local_time(event["send_at"]),
        "Tenant": event["tenant"],
        "Type": event["type"],
        "Priority": event["priority"],
        "Actor": event.get("actor"),
        "Subject": event.get("subject") and "{type}/{id}".format(**event["subject"]),
        "Tags": ", ".join(event.get("tags") or []),
        "Link": event.get("url"),
        "Payload": event.get("payload") and json.dumps(event["payload"], ensure_ascii=False),
        "Title": event.get("title"),
        "Unknown": ", ".join(unknown_names(event)),
    }
    for name, value in fields.items():
        if value:
            say(f"{name:9}{value}")
    if event.get("body"):
        say()
        say_block(event["body"])
    say()
    if deliveries := event["deliveries"]:
        table(
            ["TO", "CHANNEL", "STATUS", "WHY"],
            (
                [describe_recipient(d), d["channel"], d["status"], describe_status(d)]
                for d in deliveries
            ),
        )
    print_escalation(event["escalation"])
    if event["acknowledged_at"]:
        by = event["acknowledged_by"] or "someone"
        say(f"Acknowledged by {by} at {local_time(event['acknowledged_at'])}.")
    if event["expanding"]:
        say("Its audience is still being worked through.")
    if event.get("note"):
        say(event["note"])


app = group("What became of events.", list=list_events, show=show)
