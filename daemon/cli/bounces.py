"""`tidings bounce` and `tidings bounces`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from daemon.cli.commands import group
from daemon.cli.failure import ExitStatus, Failure
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, say, table
from daemon.cli.sendmail import SETTINGS_FILE, apply_settings_file
from daemon.model.bounce import REPORT_BYTES


def bounce(
    run: GlobalOptions,
    recipient: Annotated[
        str, Argument(metavar="[RECIPIENT]", help="The address that the report came to.")
    ] = "",
    settings: Annotated[
        Path | None,
        Option("-C", metavar="FILE", help=f"Has url and token. [default: {SETTINGS_FILE}]"),
    ] = None,
) -> None:
    """Take a delivery status report on standard input, from a mail server's pipe."""
    try:
        report = sys.stdin.buffer.read(REPORT_BYTES)
        while sys.stdin.buffer.read(REPORT_BYTES):
            pass  # Some mail servers take a closed pipe for a failure.
        apply_settings_file(run, settings)
        taken = run.daemon.call(
            "POST",
            "/v1/bounces",
            content=report,
            params={"to": recipient.encode(errors="replace").decode()},
            headers={"Content-Type": "message/rfc822"},
        )
    except (Failure, OSError) as error:
        # With any other status the mail server would discard the report: it cannot be returned.
        raise Failure(str(error), ExitStatus.TRY_AGAIN) from None
    # Without --json it is silent, since Exim may take any output for a failure.
    run.show(taken, lambda _: None)


def list_blocked(run: GlobalOptions) -> None:
    """List the addresses that get no mail because they have bounced."""
    run.show({"items": list(run.daemon.get_all("/v1/bounces"))}, _print_blocked)


def clear(run: GlobalOptions, address: Annotated[str, Argument(metavar="ADDRESS")]) -> None:
    """Let mail go to an address again."""
    run.daemon.call("DELETE", "/v1/bounces/{}", address)
    run.show({"ok": True, "address": address}, lambda _: say(f"{address} gets mail again."))


def _print_blocked(page: Json) -> None:
    if not page["items"]:
        say("No address is blocked.")
        return
    rows = ([each["address"], local_time(each["since"]), each["detail"]] for each in page["items"])
    table(["ADDRESS", "SINCE", "WHY"], rows)


app = group(
    "Addresses that have bounced. Without a command, it lists them.",
    list_blocked,
    list=list_blocked,
    clear=clear,
)
