"""`tidings migrate`."""

from typing import Annotated

from typer import Option

from daemon.cli.failure import Failure
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import say


def migrate(
    run: GlobalOptions,
    to: Annotated[
        str,
        Option(metavar="URL", envvar="TIDINGS_MIGRATE_TO", help="An empty PostgreSQL database."),
    ],
) -> None:
    """Move a SQLite installation to PostgreSQL, while its daemon is stopped."""
    from rich.console import Console
    from rich.progress import Progress

    from daemon.config.problems import Diagnostics, Source
    from daemon.config.snapshot import read_state_settings
    from daemon.model.errors import CannotStart
    from daemon.ops.state_dir import DATABASE, own_state_dir
    from daemon.ops.storage import require_postgresql

    diagnostics = Diagnostics()
    server = read_state_settings(Source(run.config_path, diagnostics))
    if server is None or diagnostics.problems:
        raise Failure("; ".join(diagnostics.problems))
    if not (source := server.state_dir / DATABASE).exists():
        raise Failure(
            f"there is no {source}; name the daemon's config file with --config or, if that sets "
            "no server.state_dir, its state folder with STATE_DIRECTORY"
        )
    try:
        require_postgresql()
        from daemon.store.postgresql.import_sqlite import move_installation

        with own_state_dir(server.state_dir), Progress(console=Console(stderr=True)) as bar:
            task = bar.add_task("Moving")
            counts = move_installation(
                source, to, lambda done, total: bar.update(task, completed=done, total=total)
            )
    except CannotStart as error:
        raise Failure(str(error)) from None
    words = (
        f"Moved {sum(counts.values()):,} rows, among them {counts['events']:,} events; the counts "
        f"of all {len(counts)} tables match. Now set server.database and start the daemon. "
        f"{source} is left as it was."
    )
    run.show({"rows": counts}, lambda _: say(words))
