"""`tidings audit`."""

from daemon.cli.events import Before, Limit
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, say, say_next_page, table


def audit(run: GlobalOptions, limit: Limit = 20, before: Before = None) -> None:
    """List what operators have done, newest first."""
    run.show(run.daemon.get("/v1/audit", limit=limit, before=before), _print_page)


def _print_page(page: Json) -> None:
    if not page["items"]:
        say("No actions.")
        return
    fields = ("by", "via", "action", "target", "detail")
    rows = ([local_time(each["at"]), *map(each.get, fields)] for each in page["items"])
    table(["TIME", *map(str.upper, fields)], rows)
    say_next_page(page)
