"""`tidings demo`: the real daemon, three stand-ins for its providers, and an outage."""

import os

import typer

from daemon.cli.global_options import GlobalOptions

# What would point the demo's daemon at a real installation.
_INHERITED = ("TIDINGS_", "RUNTIME_DIRECTORY", "NOTIFY_SOCKET")


def demo(run: GlobalOptions) -> None:
    """Watch the daemon recover from an outage. Nothing leaves this machine."""
    import anyio

    from daemon.cli.demo.scenario import run_demo

    for name in [name for name in os.environ if name.upper().startswith(_INHERITED)]:
        del os.environ[name]
    raise typer.Exit(anyio.run(run_demo))
