"""`tidings status`."""

import typer

from daemon.cli.channels import print_channels
from daemon.cli.failure import ExitStatus
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, say, say_warnings
from daemon.model.text import format_size

_COUNTS = {
    "inbox_stored": "Stored in inboxes",
    "dead_letters": "Dead letters (tidings dead list)",
    "unrouted": "Events that reached nobody (tidings explain)",
    "web_push_dropped": "Events that Web Push dropped",
    "refused_tokens": "Tokens refused since the start (the log says from where)",
}


def status(run: GlobalOptions) -> None:
    """Show how the daemon and its channels are doing."""
    found = run.daemon.get("/v1/status")
    run.show(found, _print_status)
    if found["troubles"]:
        raise typer.Exit(ExitStatus.FAILED)


def _print_status(found: Json) -> None:
    since, reload = local_time(found["started_at"]), found["reload"]
    say(f"Tidings {found['version']} at {found['public_url']}, running since {since}", "bold")
    for trouble in found["troubles"]:
        say(f"Trouble: {trouble}", "red")
    say(f"Config: {found['config'] or 'none'}")
    if not reload["ok"]:
        say(f"The reload at {local_time(reload['at'])} failed, and changed nothing:", "red")
    for problem in reload["problems"]:
        say(f"  {problem}", "red")
    say_warnings(reload["warnings"])
    say()
    print_channels(found["channels"])
    if counts := [f"{words}: {found[name]}" for name, words in _COUNTS.items() if found[name]]:
        say()
        for line in counts:
            say(line)
    if sizes := found.get("attachment_bytes"):
        say("Attachments: " + ", ".join(f"{format_size(n)} in {name}" for name, n in sizes.items()))
    for name, endpoint in found["feedback"].items():
        error = f"; failing: {endpoint['last_error']}" if endpoint["failing"] else ""
        say(f"Feedback to {name}: {endpoint['waiting']:,} waiting{error}", "red" if error else "")
    for off in found["addresses_off"]:
        since = local_time(off["since"])
        say(f"Switched off since {since}: {off['address']} on {off['channel']}: {off['detail']}")
