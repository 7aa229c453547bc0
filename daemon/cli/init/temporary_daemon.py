"""Runs the daemon inside this process, apart from any installation on the machine."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from daemon.app import running_daemon
from daemon.cli.global_options import GlobalOptions
from daemon.model.clock import Clock
from daemon.ops.state_dir import CONTROL_SOCKET

# What would lead it to a real installation's database, socket or service manager.
_INHERITED = ("TIDINGS_", "RUNTIME_DIRECTORY", "NOTIFY_SOCKET")


@contextmanager
def temporary_daemon(config: Path, variables: Mapping[str, str]) -> Iterator[GlobalOptions]:
    """Run `config` with these environment variables, and yield options that reach the daemon."""
    with ExitStack() as stack:
        state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tidings-init-")))
        server = {
            "TIDINGS_SERVER__LISTEN": "127.0.0.1:0",
            "TIDINGS_SERVER__STATE_DIR": str(state),
            "TIDINGS_SERVER__SPOOL_DIR": str(state / "spool"),
            "TIDINGS_SERVER__SHUTDOWN_TIMEOUT": "0",
        }
        stack.enter_context(_environment({**variables, **server}))
        logging.disable()  # Its log would run into the questions.
        stack.callback(logging.disable, logging.NOTSET)
        portal = stack.enter_context(start_blocking_portal())
        daemon = portal.wrap_async_context_manager(running_daemon(config, Clock()))
        daemon.__enter__()
        # An ordinary stop, even after Ctrl-C: its task groups would wrap the caller's exception.
        stack.callback(daemon.__exit__, None, None, None)
        yield GlobalOptions(socket=state / CONTROL_SOCKET, resources=stack)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    inherited = [name for name in os.environ if name.upper().startswith(_INHERITED)]
    saved = {name: os.environ.pop(name) for name in {*inherited, *variables} if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(saved)
