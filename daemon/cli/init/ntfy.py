"""Asks for an ntfy topic."""

import secrets
from collections.abc import Iterator

from daemon.channels import ChannelContext
from daemon.channels.ntfy import NtfyChannel
from daemon.channels.ntfy.settings import NtfySettings
from daemon.cli.init.answers import ChannelAnswers, SecretAnswer
from daemon.cli.init.prompts import ask, check_of, require
from daemon.cli.output import say

_ID = "ntfy"


def ask_for_ntfy() -> Iterator[ChannelAnswers]:
    """Yield answers to try, asking again each time. Raises `Skipped`."""
    example = f"https://ntfy.sh/tidings-{secrets.token_hex(8)}"
    say("Subscribe to a topic in the ntfy app. On a public server, anyone who knows its name")
    say(f"can read it, so take one like {example}")
    url = token = last_server = ""
    while True:
        url = require("The topic's URL", url, _server_and_topic)
        server, topic = _server_and_topic(url)
        # One server's token must not be sent to another.
        token, last_server = token if server == last_server else "", server
        check = check_of(NtfySettings, "token")
        token = ask("Access token, if it needs one", token, check, is_secret=True)
        secret = SecretAnswer("token", "ntfy-token", token) if token else None
        yield ChannelAnswers(_ID, {"type": "ntfy", "url": server}, topic, secret)


def _server_and_topic(url: str) -> tuple[str, str]:
    # The app shows a topic without its scheme.
    scheme, _, rest = url.partition("://") if "://" in url else ("https", "", url)
    server, _, topic = rest.rstrip("/").rpartition("/")
    if not server:
        raise ValueError("give the server and the topic, like https://ntfy.sh/TOPIC")
    settings = NtfySettings(url=f"{scheme}://{server}")
    return settings.url, NtfyChannel(settings, ChannelContext(_ID)).check_address(topic)
