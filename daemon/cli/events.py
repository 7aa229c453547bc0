"""`tidings events`."""

import json
from typing import Annotated

from typer import Argument, Option

from daemon.cli.commands import group
from daemon.cli.deliveries import (
    fetch_event,
    print_deliveries,
    print_escalation,
    unknown_names,
)
from daemon.cli.failure import Failure, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import (
    Json,
    local_time,
    say,
    say_block,
    say_fields,
    say_next_page,
    shortened,
    table,
)
from daemon.cli.times import parse_past
from daemon.model.slices import slices
from daemon.model.text import counted, format_size

_IDS_A_REQUEST = 1000
_WITHHELD = "(content withheld)"
_TOO_LATE = "Nothing was waiting to go out."

Limit = Annotated[int, Option("--limit", "-n", min=1, help="How many to show; at most 1,000.")]
Before = Annotated[str | None, Option(help="Go on from an earlier page.")]


Since = Annotated[
    str | None, Option(metavar="WHEN", help="From this date or time on, or this age, such as 2h.")
]
Until = Annotated[str | None, Option(metavar="WHEN", help="Up to then; a date includes its day.")]


def list_events(
    run: GlobalOptions,
    type: Annotated[str | None, Option(help="Only those of this type.")] = None,
    search: Annotated[str | None, Option(help="Words, an id, a name or an address.")] = None,
    recipient: Annotated[str | None, Option(help="Only those for this recipient.")] = None,
    channel: Annotated[str | None, Option(help="Only those over this channel.")] = None,
    status: Annotated[str | None, Option(help="Only those with such a delivery.")] = None,
    since: Since = None,
    until: Until = None,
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
        since=parse_past("--since", since),
        until=parse_past("--until", until, is_end=True),
        limit=limit,
        before=before,
    )
    run.show(page, _print_page)


def show(
    run: GlobalOptions,
    event_id: Annotated[str, Argument(metavar="ID")],
    recipient: Annotated[str | None, Option(help="Only what they got, or why nothing.")] = None,
) -> None:
    """Say who got an event, in which words, who did not, and why."""
    event = fetch_event(run.daemon, event_id)
    if recipient is not None:
        event["deliveries"] = [d for d in event["deliveries"] if d["recipient"] == recipient]
        event["deliveries"] = event["deliveries"] or _deliveries_for(run, event_id, recipient)
        theirs = {delivery["text"] for delivery in event["deliveries"]}
        event["texts"] = [text for text in event["texts"] if text["id"] in theirs]
    run.show(event, _print_event)


def _deliveries_for(run: GlobalOptions, event_id: str, recipient: str) -> list[Json]:
    """Return those of whoever has this name or address. Raises `Failure` if there are none."""
    try:
        found = run.daemon.get("/v1/events/{}/recipients/{}", event_id, recipient)
    except Failure as failure:
        found = {"deliveries": [], "why_not": [str(failure)]}
    if not found["deliveries"]:
        why = " ".join(found["why_not"])
        raise Failure(f"event {event_id} has no delivery for {recipient}: {why}")
    return list(found["deliveries"])


def cancel(
    run: GlobalOptions,
    ids: Annotated[list[str] | None, Argument(metavar="ID")] = None,
    waiting: Annotated[
        bool, Option("--waiting", help="Every event with a delivery that is queued or held.")
    ] = False,
    until: Until = None,
) -> None:
    """Stop what has not gone out of these events."""
    if bool(ids) == waiting or (until and not waiting):
        raise UsageError("say which: their ids, or --waiting and perhaps --until")
    for event_id in ids or ():
        try:
            run.daemon.get("/v1/events/{}/deliveries", event_id, limit=1)
        except Failure as failure:
            raise Failure(f"{event_id}: {failure}; nothing was cancelled", failure.status) from None
    if not ids:
        end = parse_past("--until", until, is_end=True)
        found = (run.daemon.get_all("/v1/events", status=s, until=end) for s in ("held", "queued"))
        ids = list(dict.fromkeys(event["id"] for events in found for event in events))
    count = sum(
        run.daemon.post("/v1/events/cancel", body={"ids": some}, no_timeout=True)["cancelled"]
        for some in slices(ids, _IDS_A_REQUEST)
    )
    words = f"Cancelled {counted(count, 'delivery', 'deliveries')}."
    run.show({"cancelled": count, "events": ids}, lambda _: say(words if count else _TOO_LATE))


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
    files = ", ".join(file["name"] for file in event.get("attachments") or ())
    text = shortened(event.get("title") or event.get("sent_title") or event.get("body") or files)
    line = ": ".join(filter(None, [event["type"], _WITHHELD if event.get("sensitive") else text]))
    if alert := event.get("alert"):
        is_known = event["update_kind"] == "ignored"
        return f"{line or alert['key']} [{alert['status']}{', no news' * is_known}]"
    return line


def _describe_question(question: Json) -> str:
    if not question["answer"]:
        return str(question["state"])
    by, at = question["by"] or "someone", local_time(question["at"])
    return f"{by} answered {question['answer']} by {question['channel']} at {at}"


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
        "Alert": (alert := event.get("alert")) and f"{alert['key']} {alert['status']}".strip(),
        "Replaces": event.get("replaces"),
        "Tags": ", ".join(event.get("tags") or []),
        "Link": event.get("url"),
        "Payload": event.get("payload") and json.dumps(event["payload"], ensure_ascii=False),
        "Title": _WITHHELD if event.get("sensitive") else event.get("title"),
        "Files": ", ".join(
            f"{f['name']} ({format_size(f['size'])})" for f in event.get("attachments") or ()
        ),
        "Buttons": ", ".join(action["label"] for action in event.get("actions") or ()),
        "Question": (question := event.get("question")) and _describe_question(question),
        "Unknown": ", ".join(unknown_names(event)),
    }
    say_fields(fields.items())
    if event.get("body"):
        say()
        say_block(event["body"])
    say()
    print_deliveries(event)
    print_escalation(event["escalation"])
    if event["acknowledged_at"]:
        by = event["acknowledged_by"] or "someone"
        say(f"Acknowledged by {by} at {local_time(event['acknowledged_at'])}.")
    if event["expanding"]:
        say("Its audience is still being worked through.")
    if event.get("note"):
        say(event["note"])


app = group("What became of events.", list=list_events, show=show, cancel=cancel)
