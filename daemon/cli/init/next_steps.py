"""Prints the commands that start the daemon and send to it."""

import os
import shlex
from pathlib import Path

from daemon.cli.init.writing import Destination
from daemon.cli.output import say
from daemon.config.problems import Diagnostics, Source
from daemon.config.settings import HostPort, ServerSettings
from daemon.config.snapshot import read_state_settings

_DROP_IN_FOLDER = "/etc/systemd/system/tidings.service.d"


def print_next_steps(destination: Destination, drop_in: Path | None) -> None:
    # The commands are pasted into the shell that ran `sudo tidings init`, which is not root's.
    sudo = "sudo " if os.geteuid() == 0 and "SUDO_USER" in os.environ else ""
    say()
    if destination.systemd:
        say("Start the service:")
        if drop_in:
            say(f"  {sudo}install -D -m 644 -t {_DROP_IN_FOLDER} {_quoted(drop_in)}")
            say(f"  {sudo}systemctl daemon-reload")
        say(f"  {sudo}systemctl enable tidings")
        say(f"  {sudo}systemctl restart tidings")
    else:
        say("Start the daemon, and leave it running:")
        say(f"  {sudo}tidings serve --config {_quoted(destination.config)}")
    token = f"$({sudo}cat {_quoted(destination.admin_token)})"
    url = shlex.quote(f"http://{_local_address(destination.config)}/v1/events")
    say("Then send a notification from any script:")
    say(f"""  curl -H "Authorization: Bearer {token}" -d '{{"title": "Hello"}}' {url}""")
    say("And get a link to your inbox:")
    say(f"  {sudo}tidings login admin")


def _quoted(path: Path) -> str:
    return shlex.quote(str(path.absolute()))


def _local_address(config: Path) -> HostPort:
    """Return where the daemon will be reached, which a variable may have changed."""
    server = read_state_settings(Source(config, Diagnostics()), "listen") or ServerSettings()
    return server.listen._replace(host="127.0.0.1") if server.listen.is_wildcard else server.listen
