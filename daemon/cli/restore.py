"""`tidings restore`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from daemon.cli.events import headline
from daemon.cli.failure import Failure, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, say, table

if TYPE_CHECKING:
    from daemon.config.settings import ServerSettings

_SYSTEMD_STATE = Path("/var/lib/tidings")


def restore(
    run: GlobalOptions,
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="From `tidings backup`; none for PostgreSQL.")
    ] = None,
    force: Annotated[
        bool, Option("--force", "--overwrite", help="Set aside the database that is there.")
    ] = False,
    state_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Default: the config's server.state_dir.")
    ] = None,
) -> None:
    """Restore a backup while the daemon is stopped. Its channels start paused."""
    import asyncio

    from daemon.model.errors import CannotStart, Refusal
    from daemon.ops import restore as restoring
    from daemon.ops.backup_archive import BadArchive

    server = _settings(run.config_path, state_dir)
    if server.database and file:
        raise UsageError("on PostgreSQL, use pg_restore and then `tidings restore` without a file")
    if not (server.database or file):
        raise UsageError("name the file that `tidings backup` wrote")
    try:
        if file:
            file.open("rb").close()
            result = asyncio.run(restoring.restore(file, server, overwrite=force))
        else:
            server.state_dir.mkdir(0o700, parents=True, exist_ok=True)
            result = asyncio.run(restoring.mark_restored(server))
    except BadArchive as error:
        raise Failure(f"{file}: {error}; nothing has changed") from None
    except (Refusal, CannotStart) as error:
        raise Failure(str(error)) from None
    run.show({"ok": True, **result.model_dump(mode="json")}, _print)


def _settings(config: Path | None, state_dir: Path | None) -> "ServerSettings":
    from daemon.config.problems import Diagnostics, Source
    from daemon.config.snapshot import read_state_settings

    diagnostics = Diagnostics()
    server = read_state_settings(Source(config and config.absolute(), diagnostics), "database")
    if server is None or diagnostics.problems:
        raise Failure("; ".join(dict.fromkeys(diagnostics.problems)))
    if state_dir:
        return server.model_copy(update={"state_dir": state_dir.absolute()})
    is_named = "state_dir" in server.model_fields_set or "STATE_DIRECTORY" in os.environ
    if not (is_named or server.database) and os.path.lexists(_SYSTEMD_STATE):
        raise UsageError(f"say where: --state-dir {_SYSTEMD_STATE} is the service's folder")
    return server


def _print(result: Json) -> None:
    if result["taken_at"]:
        say(f"Restored the backup of {local_time(result['taken_at'])} to {result['state_dir']}.")
    if result["replaced"]:
        say(f"What was there is now in {result['replaced']}; delete it once you are sure.")
    say()
    if waiting := result["waiting"]:
        say("This was waiting then, and may have gone out or been cancelled since:", "yellow")
        rows = ([name, counts["queued"], counts["held"]] for name, counts in waiting.items())
        table(["CHANNEL", "QUEUED", "HELD"], rows)
        say()
        events = ([e["id"], local_time(e["created_at"]), headline(e)] for e in result["events"])
        table(["ID", "TIME", "OLDEST EVENTS"], events)
    else:
        say("Nothing is waiting to be sent.")
    say()
    say("Every channel starts paused. Start the daemon, and then:", "bold")
    if waiting:
        say("  tidings events cancel ID       for what must not go; --waiting for all of it")
    say("  tidings channels resume --all  to send again")
