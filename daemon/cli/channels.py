"""`tidings channels`."""

from collections.abc import Mapping
from typing import Annotated

import typer
from typer import Argument, Option

from daemon.cli.commands import group
from daemon.cli.deliveries import describe_recipient
from daemon.cli.event_options import PriorityOption
from daemon.cli.failure import ExitStatus, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, print_error, say, table

ChannelId = Annotated[str, Argument(metavar="CHANNEL", help="The channel's id.")]

_STATE_WORDS = {"ok": "working", "untried": "never tried", "cannot_start": "cannot start"}
_BREAKER_WORDS = {"closed": "working", "half_open": "probing", "open": "failing"}


def list_channels(run: GlobalOptions) -> None:
    """List the channels with their queues."""
    page = run.daemon.get("/v1/channels")
    run.show(page, lambda page: print_channels({each["id"]: each for each in page["items"]}))


def run_channel_test(
    run: GlobalOptions,
    channel: ChannelId,
    to: Annotated[str | None, Option(help="A recipient or group:NAME.")] = None,
    address: Annotated[str | None, Option(help="An address of the channel's kind.")] = None,
    priority: PriorityOption = None,
) -> None:
    """Send a test at once, and show the provider's answer."""
    wanted = {"to": to, "address": address, "priority": priority}
    channel_test = run.daemon.post("/v1/channels/{}/test", channel, body=wanted, no_timeout=True)
    run.show(channel_test, _print_test_results)
    if not channel_test["ok"]:
        raise typer.Exit(ExitStatus.FAILED)


def pause(run: GlobalOptions, channel: ChannelId) -> None:
    """Stop sending; messages wait in the queue."""
    _act(run, channel, "pause", "is paused; its messages wait until you resume it")


def resume(
    run: GlobalOptions,
    channel: Annotated[str | None, Argument(metavar="CHANNEL", help="The channel's id.")] = None,
    all: Annotated[bool, Option("--all", help="Every channel that is paused.")] = False,
) -> None:
    """End a pause. The backlog leaves with the current settings."""
    if bool(channel) == all:
        raise UsageError("name one channel, or give --all")
    if channel:
        _act(run, channel, "resume", "is no longer paused")
        return
    paused = [each["id"] for each in run.daemon.get("/v1/channels")["items"] if each["paused"]]
    for name in paused:
        run.daemon.post("/v1/channels/{}/resume", name)
    words = f"Resumed {', '.join(paused)}." if paused else "No channel is paused."
    run.show({"ok": True, "channels": paused}, lambda _: say(words))


def reset(run: GlobalOptions, channel: ChannelId) -> None:
    """Close the breaker, and try the backlog now with the current settings."""
    _act(run, channel, "reset", "has a closed breaker again")


def move(
    run: GlobalOptions,
    source: Annotated[str, Argument(metavar="FROM", help="It may have been removed.")],
    target: Annotated[str, Argument(metavar="TO", help="A channel that reaches the same people.")],
    dead: Annotated[bool, Option("--dead", "--dead-letters", help="Its dead letters too.")] = False,
) -> None:
    """Move what is queued or held on one channel to another."""
    wanted = {"to": target, "dead_letters": dead}
    result = run.daemon.post("/v1/channels/{}/move", source, body=wanted, no_timeout=True)

    def print_text(result: Json) -> None:
        say(f"Moved {result['moved']:,} from {source} to {target}.")
        _print_backlog(run.daemon.get("/v1/stats")["channels"].get(target, {}).get("backlog"))

    run.show(result, print_text)
    if skipped := result["skipped"]:
        print_error(f"{skipped:,} skipped: {target} has the event for that address already")
    for left in result["why_left"]:
        print_error(f"{left['deliveries']:,} left on {source}: on {target}, {left['explanation']}")
    if result["left"]:
        raise typer.Exit(ExitStatus.FAILED)


def discover(run: GlobalOptions, channel: ChannelId) -> None:
    """List addresses that the provider knows, such as Telegram chats."""
    run.show(run.daemon.get("/v1/channels/{}/addresses", channel), _print_addresses)


def _act(run: GlobalOptions, channel: str, action: str, result: str) -> None:
    run.daemon.post("/v1/channels/{}/{}", channel, action)
    backlog = run.daemon.get("/v1/stats")["channels"].get(channel, {}).get("backlog")

    def print_text(_: Json) -> None:
        say(f"{channel} {result}.")
        _print_backlog(backlog)

    run.show({"ok": True, "channel": channel, "backlog": backlog}, print_text)


def _print_backlog(backlog: Json | None) -> None:
    if backlog:
        say(f"Backlog: {backlog['advice']}", "yellow")


def print_channels(channels: Mapping[str, Json]) -> None:
    from daemon.config.values import format_duration

    if not channels:
        say("There is no channel but the inbox.")
        return
    rows = []
    for name, stats in channels.items():
        oldest = format_duration(stats["oldest_seconds"]) if stats["queued"] else None
        counts = (stats[what] for what in ("queued", "held", "sent", "dead"))
        rows.append([name, stats["type"], state_of(stats), *counts, oldest])
    table(["CHANNEL", "TYPE", "STATE", "QUEUED", "HELD", "SENT", "DEAD", "OLDEST"], rows)
    for name, stats in channels.items():
        for service, breaker in stats["services"].items():
            if breaker != "closed":
                say(f"{name}: {service} is {_BREAKER_WORDS[breaker]}")
        if stats["last_error"]:
            say(f"{name}: last error: {stats['last_error']} ({local_time(stats['last_error_at'])})")
        if (health := stats["health"])["state"] == "waiting":
            say(f"{name}: {health['cause']} {health['advice']}")
        _print_backlog(stats["backlog"])


def state_of(stats: Json) -> str:
    if not stats["enabled"]:
        is_draining = stats["backlog"] and stats["backlog"]["state"] == "draining"
        if is_draining:
            return "paused" if stats["paused"] else "draining"
        return "removed" if stats["is_removed"] else "disabled"
    if (state := stats["health"]["state"]) == "failing" and stats["breaker"] != "closed":
        return _BREAKER_WORDS[stats["breaker"]]
    return _STATE_WORDS.get(state, str(state))


def _print_test_results(channel_test: Json) -> None:
    for result in channel_test["results"]:
        words = [describe_recipient(result), result["outcome"].replace("_", " "), result["detail"]]
        say(": ".join(filter(None, words)), "green" if result["outcome"] == "sent" else "red")
        if result["hint"]:
            say(f"  Hint: {result['hint']}")
    _print_backlog(channel_test["backlog"])


def _print_addresses(page: Json) -> None:
    if found := page["items"]:
        table(["ADDRESS", "WHO"], ([each["address"], each["description"]] for each in found))
    else:
        say("None found. For Telegram, write to the bot or add it to the group, and ask again.")


app = group(
    "List, test, pause and reset channels, and move their backlogs.",
    list=list_channels,
    test=run_channel_test,
    pause=pause,
    resume=resume,
    reset=reset,
    move=move,
    discover=discover,
)
