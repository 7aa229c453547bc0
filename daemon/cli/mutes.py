"""`tidings mute` and `tidings mutes`."""

from typing import Annotated

from typer import Argument, Option

from daemon.cli.commands import group
from daemon.cli.event_options import check_duration
from daemon.cli.failure import UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, say, table
from daemon.cli.times import parse_future


def mute(
    run: GlobalOptions,
    types: Annotated[
        list[str] | None, Option("--type", metavar="TYPE", help="Such as 'disk.*'. Repeatable.")
    ] = None,
    alerts: Annotated[
        list[str] | None,
        Option("--alert", metavar="PATTERN", help="For an alert's key or name. Repeatable."),
    ] = None,
    channels: Annotated[
        list[str] | None, Option("--channel", metavar="ID", help="Repeatable.")
    ] = None,
    duration: Annotated[
        str | None, Option("--for", "--duration", metavar="DURATION", help="Such as 1h.")
    ] = None,
    start: Annotated[
        str | None, Option("--from", metavar="WHEN", help="A time or a delay. Default: now.")
    ] = None,
    until: Annotated[str | None, Option(metavar="WHEN", help="In place of --for.")] = None,
    reason: Annotated[str, Option(help="Shown in the history of what it mutes.")] = "",
) -> None:
    """Silence what matches all that you name, for a time. `tidings mutes` lists and ends them."""
    if not (types or alerts or channels):
        raise UsageError("say what to mute: --type, --alert or --channel; --type '*' is everything")
    if bool(duration) == bool(until):
        raise UsageError("say for how long: either --for 1h, or --until a time")
    wanted = {
        "types": types,
        "alerts": alerts,
        "channels": channels,
        "duration": duration and check_duration("--for", duration),
        "starts_at": start and parse_future("--from", start).isoformat(),
        "ends_at": until and parse_future("--until", until).isoformat(),
        "reason": reason,
    }
    run.show(run.daemon.post("/v1/mutes", body=wanted), _print_new)


def list_mutes(run: GlobalOptions) -> None:
    """List the mutes that are in force or yet to start."""
    run.show(run.daemon.get("/v1/mutes"), _print_mutes)


def end(run: GlobalOptions, mute_id: Annotated[str, Argument(metavar="ID")]) -> None:
    """End a mute now. Alerts that still fire are sent."""
    run.daemon.call("DELETE", "/v1/mutes/{}", mute_id)
    run.show({"ok": True, "id": mute_id}, lambda _: say(f"Ended mute {mute_id}."))


def _what(found: Json) -> str:
    kinds = (kind for kind in ("types", "alerts", "channels") if found[kind])
    return "; ".join(f"{kind} {', '.join(found[kind])}" for kind in kinds)


def _print_new(found: Json) -> None:
    times = f"from {local_time(found['starts_at'])} until {local_time(found['ends_at'])}"
    say(f"Mute {found['id']}: {_what(found)}, {times}.")


def _print_mutes(page: Json) -> None:
    if not page["items"]:
        say("No mutes.")
        return
    rows = (
        [
            m["id"],
            local_time(m["starts_at"]),
            local_time(m["ends_at"]),
            _what(m),
            m["reason"] or None,
        ]
        for m in page["items"]
    )
    table(["ID", "FROM", "UNTIL", "WHAT", "REASON"], rows)


app = group("Mutes. Without a command, it lists them.", list_mutes, list=list_mutes, end=end)
