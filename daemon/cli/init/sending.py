"""Sends the test of a channel, and the first notification, through a temporary daemon."""

import tempfile
from pathlib import Path
from typing import Any

import tomli_w

from daemon.cli.init.answers import ChannelAnswers
from daemon.cli.init.temporary_daemon import temporary_daemon
from daemon.cli.init.writing import Destination
from daemon.cli.output import say
from daemon.cli.waiting import wait_for
from daemon.config.problems import ConfigError
from daemon.model.outcome import OutcomeKind
from daemon.ops.channel_test import TIME_LIMIT

# A variable keeps the secret off the disk until the config is written.
_SECRET_VARIABLE = "SECRET_ON_TRIAL"


def try_channel(channel: ChannelAnswers) -> bool:
    """Run `tidings channels test` on the answers, print the result, and return if it was sent."""
    table: dict[str, Any] = dict(channel.settings)
    variables = {}
    if channel.secret:
        table[channel.secret.setting] = {"env": _SECRET_VARIABLE}
        variables[_SECRET_VARIABLE] = channel.secret.value
    say(f"Sending a test to {channel.address} ...")
    with tempfile.TemporaryDirectory(prefix="tidings-init-") as folder:
        config = Path(folder) / "tidings.toml"
        config.write_text(tomli_w.dumps({"channels": {channel.id: table}}), encoding="utf-8")
        try:
            with temporary_daemon(config, variables) as run:
                wanted = {"address": channel.address}
                test = run.daemon.post("/v1/channels/{}/test", channel.id, body=wanted)
        except ConfigError as error:
            for problem in error.problems:
                say(f"  Not valid: {problem.removeprefix(f'{config}: ')}", "red")
            return False
    [result] = test["results"]
    if result["outcome"] == OutcomeKind.SENT:
        say("  It was sent.", "green")
        return True
    say(f"  That did not work: {result['detail']}", "red")
    if result["hint"]:
        say(f"  Hint: {result['hint']}")
    return False


def send_first_notification(destination: Destination, channel_ids: list[str]) -> bool:
    """Send an event through the written config, print its deliveries, and return if all went."""
    event = {
        "title": "Tidings is set up",
        "body": "This is your first notification.",
        "to": ["admin"],
        # Not the inbox, which ends with the temporary daemon.
        "channels": channel_ids,
    }
    credentials = {"CREDENTIALS_DIRECTORY": str(destination.secrets.absolute())}
    with temporary_daemon(destination.config, credentials) as run:
        return not wait_for(run, run.daemon.post("/v1/events", body=event), TIME_LIMIT)
