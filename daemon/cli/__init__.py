"""The `tidings` command."""

import typer

from daemon.cli import serve

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve.serve)


@app.callback()
def tidings() -> None:
    """A notification daemon: hand it an event once, and it gets there."""


def main() -> None:
    app(prog_name="tidings")
