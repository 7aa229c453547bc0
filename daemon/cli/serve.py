"""`tidings serve`."""

import resource
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daemon.cli.failure import ExitStatus
from daemon.cli.global_options import GlobalOptions
from daemon.cli.memory_tuning import trim_when_idle, tune_memory

if TYPE_CHECKING:
    from daemon.api.services import Services

# The loop gives up the interpreter lock at every statement and every read or write. While a thread
# computes, it waits this long each time to get it back: by default 5 ms, dozens of times a request.
_SWITCH_SECONDS = 0.0005


def serve(
    context: typer.Context,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", help="The config file. [env: TIDINGS_CONFIG]"),
    ] = None,
) -> None:
    """Run the daemon. Without a config it has one recipient, admin, and their inbox."""
    tune_memory()
    sys.setswitchinterval(_SWITCH_SECONDS)
    import anyio

    from daemon import app
    from daemon.config.problems import ConfigError
    from daemon.model.errors import CannotStart

    # Each live stream is an open file, and the usual soft limit is 1,024.
    with suppress(ValueError):
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    config = config or GlobalOptions.of(context).config_path
    status = 0
    try:
        anyio.run(app.serve, config, _on_ready, backend_options={"use_uvloop": True})
    except* (ConfigError, CannotStart) as failed:
        error: BaseException = failed
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        print(error, file=sys.stderr)
        status = ExitStatus.BAD_CONFIG if isinstance(error, ConfigError) else ExitStatus.FAILED
    raise typer.Exit(status)


async def _on_ready(services: "Services") -> None:
    from daemon.api.routes.sessions import sign_in_link
    from daemon.model.event import DEFAULT_TENANT
    from daemon.ops.state_dir import ADMIN_TOKEN

    trim_when_idle()
    # With a key from the environment there is no token file, and no need to log a sign-in link.
    if services.current.setup.path or services.current.setup.config.keys:
        return
    url = services.current.identity.local_url
    inbox = await services.store.write(
        lambda tx: sign_in_link(tx, services, DEFAULT_TENANT, "admin")
    )
    token = (
        f"$(cat {shlex.quote(str(services.current.setup.config.server.state_dir / ADMIN_TOKEN))})"
    )
    print(
        f"""
Tidings is running at {url}, without a config file.

Open your inbox (the link works once; `tidings login admin` makes another):
  {inbox}

Then send yourself a notification:
  curl -H "Authorization: Bearer {token}" -d '{{"title": "Hello"}}' {url}/v1/events

For email, Web Push and Telegram: `tidings init`, then `tidings serve --config tidings.toml`.
""",
        flush=True,
    )
