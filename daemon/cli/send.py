"""`tidings send`, and `tidings explain`, which only says what sending would do."""

from typing import Annotated

import typer
from typer import Option

from daemon.cli import event_options as given
from daemon.cli.attaching import Attach, open_files, post_event
from daemon.cli.deliveries import describe_recipient, print_escalation, warn_of_unknown
from daemon.cli.failure import UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, say, table
from daemon.cli.waiting import wait_for


def send(
    run: GlobalOptions,
    words: given.Words = None,
    title: given.Title = None,
    type: given.Type = None,
    to: given.To = None,
    channels: given.Channels = None,
    priority: given.PriorityOption = None,
    link: given.Link = None,
    tags: given.Tags = None,
    markdown: given.Markdown = False,
    payload: given.Payload = None,
    subject: given.Subject = None,
    actor: given.Actor = None,
    at: given.At = None,
    expire_after: given.ExpireAfter = None,
    attach: Attach = None,
    alert: Annotated[
        str | None, Option(metavar="KEY", help="It fires this alert; a repeat tells nobody again.")
    ] = None,
    resolved: Annotated[bool, Option("--resolved", help="It resolves that alert.")] = False,
    replaces: Annotated[str | None, Option(metavar="ID", help="It updates this event.")] = None,
    idempotency_key: Annotated[
        str | None, Option(help="A repeat with this key within 24 hours sends nothing.")
    ] = None,
    wait: Annotated[bool, Option("--wait", help="Report each delivery as it ends.")] = False,
    timeout: Annotated[str, Option(help="How long --wait waits.")] = "60s",
) -> None:
    """Send an event. Its body is the arguments, or standard input."""
    seconds = given.parse_seconds("--timeout", timeout)
    event = given.event_of(
        title,
        type,
        to,
        channels,
        priority,
        link,
        tags,
        markdown,
        payload,
        subject,
        actor,
        at,
        expire_after,
        may_be_a_repeat=idempotency_key is not None,
    )
    if resolved and not alert:
        raise UsageError("--resolved needs --alert KEY")
    event["alert"] = (
        {"key": alert, "status": "resolved" if resolved else "firing"} if alert else None
    )
    event["replaces"], files = replaces, open_files(run, attach)
    event["body"] = given.body_of(words, may_be_piped=payload is None and not resolved)
    if not (event["body"] or title or type or resolved or files):
        raise UsageError("there is nothing to send: give a body, --title, --type or --attach")
    accepted = post_event(run, event, files, idempotency_key)
    warn_of_unknown(accepted)
    if wait:
        raise typer.Exit(wait_for(run, accepted, seconds))
    run.show(accepted, lambda accepted: say(accepted["id"]))


def explain(
    run: GlobalOptions,
    words: given.Words = None,
    title: given.Title = None,
    type: given.Type = None,
    to: given.To = None,
    channels: given.Channels = None,
    priority: given.PriorityOption = None,
    link: given.Link = None,
    tags: given.Tags = None,
    markdown: given.Markdown = False,
    payload: given.Payload = None,
    subject: given.Subject = None,
    actor: given.Actor = None,
    at: given.At = None,
    expire_after: given.ExpireAfter = None,
    key: Annotated[
        str | None, Option("--key", metavar="NAME", help="As if this key had sent it.")
    ] = None,
    mail_from: Annotated[
        str | None, Option("--mail-from", metavar="ADDRESS", help="As a mail from this sender.")
    ] = None,
    mail_to: Annotated[
        str | None, Option("--mail-to", metavar="ADDRESS", help="As a mail to this recipient.")
    ] = None,
) -> None:
    """Say where an event would go and why. Nothing is sent."""
    event = given.event_of(
        title,
        type,
        to,
        channels,
        priority,
        link,
        tags,
        markdown,
        payload,
        subject,
        actor,
        at,
        expire_after,
    )
    event["body"] = given.body_of(words, may_be_piped=False)
    if not (event["body"] or title or _is_declared(run, type)):
        event["title"] = "Example"  # The daemon insists on some text.
    if mail_from or mail_to:
        event["payload"] = {"from": mail_from or "", "to": mail_to or ""}
        event["type"] = type or key or "local"
    explanation = run.daemon.post("/v1/explain", body=event, params={"key": key} if key else {})
    run.show(explanation, _print_explanation)


def _is_declared(run: GlobalOptions, name: str | None) -> bool:
    return bool(name) and any(name == t["type"] for t in run.daemon.get("/v1/types")["items"])


def _print_explanation(explanation: Json) -> None:
    for route in explanation["routes"]:
        if route["matches"]:
            say(f"{route['route']} matches")
        else:
            say(f"{route['route']} does not match: {route['why_not']}", "dim")
    if planned := explanation["deliveries"]:
        table(
            ["TO", "CHANNEL", "STATUS", "BECAUSE OF", "WHAT WOULD HAPPEN"],
            (
                [
                    describe_recipient(f),
                    f["channel"],
                    f["status"],
                    ", ".join(f["because"]) or None,
                    _describe_forecast(f),
                ]
                for f in planned
            ),
        )
    print_escalation(explanation["escalation"])
    for note in explanation["notes"]:
        say(note)


def _describe_forecast(forecast: Json) -> str:
    until = f", until {local_time(forecast['release_at'])}" if forecast["release_at"] else ""
    return f"{forecast['explanation']}{until}"
