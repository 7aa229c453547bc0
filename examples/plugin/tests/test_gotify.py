from importlib.metadata import entry_points

import pytest
from tidings_gotify import GotifyChannel

from daemon.testing.harness import make_message
from daemon.testing.suite import ChannelSuite
from daemon.testing.webhook import WebhookStandIn


class TestGotify(ChannelSuite):
    channel_class = GotifyChannel

    @pytest.fixture
    async def provider(self):
        async with WebhookStandIn() as server:
            yield server

    @pytest.fixture
    def settings(self, provider):
        return {"url": provider.url, "token": "an-application-token"}

    @pytest.fixture
    def arrived(self, provider):
        return lambda: ["{title} {message}".format(**each.json) for each in provider.received]

    async def test_the_token_travels_in_a_header(self, channel, address, provider):
        await channel.send(make_message(), address)
        [request] = provider.received
        assert request.path == "/message"
        assert request.headers["X-Gotify-Key"] == "an-application-token"


def test_the_installed_plugin_is_found_by_its_type():
    assert entry_points(group="tidings.channels")["gotify"].load() is GotifyChannel
