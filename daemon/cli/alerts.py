"""`tidings alerts` and `tidings heartbeats`."""

from typing import Annotated

from typer import Argument

from daemon.cli.commands import group
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, say, shortened, table

AlertKey = Annotated[str, Argument(metavar="KEY", help="Its key, or its id.")]


def list_alerts(run: GlobalOptions) -> None:
    """List the open alerts."""
    run.show({"items": list(run.daemon.get_all("/v1/alerts")), "next_cursor": None}, _print_alerts)


def acknowledge(run: GlobalOptions, key: AlertKey) -> None:
    """Stop an alert's escalation. It stays open."""
    run.show(run.daemon.post("/v1/alerts/{}/ack", key), lambda _: say(f"Acknowledged {key}."))


def resolve(run: GlobalOptions, key: AlertKey) -> None:
    """Resolve an alert, and tell those who heard of it."""
    run.show(run.daemon.post("/v1/alerts/{}/resolve", key), lambda _: say(f"Resolved {key}."))


def heartbeats(run: GlobalOptions) -> None:
    """List the heartbeats, with their last ping and their deadline."""
    run.show(run.daemon.get("/v1/heartbeats"), _print_heartbeats)


def _print_alerts(page: Json) -> None:
    if not page["items"]:
        say("No open alerts.")
        return
    rows = (
        [
            alert["key"],
            "muted" if alert["muted_by"] else alert["status"],
            local_time(alert["since"]),
            ", ".join(alert["told"]) or "nobody",
            alert["acknowledged_at"] and (alert["acknowledged_by"] or "someone"),
            shortened(alert["name"] or alert["title"] or alert["type"] or "", 100),
        ]
        for alert in page["items"]
    )
    table(["KEY", "STATE", "SINCE", "TOLD", "ACKNOWLEDGED BY", "ALERT"], rows)


def _print_heartbeats(page: Json) -> None:
    from daemon.config.values import format_duration

    if not page["items"]:
        say("No heartbeats; they come from [heartbeats.NAME] in the config.")
        return
    rows = (
        [
            beat["name"],
            "running" if beat["running_since"] else beat["state"],
            beat["last_ping_at"] and local_time(beat["last_ping_at"]),
            beat["last_run_seconds"] and format_duration(beat["last_run_seconds"]),
            local_time(beat["due_at"]),
            beat["schedule"],
        ]
        for beat in page["items"]
    )
    table(["HEARTBEAT", "STATE", "LAST RUN", "TOOK", "LATE AT", "SCHEDULE"], rows)


app = group(
    "Open alerts. Without a command, it lists them.",
    list_alerts,
    list=list_alerts,
    ack=acknowledge,
    resolve=resolve,
)
