"""The `tidings` command.

`tidings-sendmail` imports this package too, and does without Typer.
"""

import io
import sys


def main() -> None:
    from daemon.cli.root import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        # An event's text need not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="tidings")
