"""The suite's fixtures: those that a plugin's tests supply, and those built from them."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol

import pytest
from pydantic import BaseModel, SecretStr

from daemon.channels import Channel
from daemon.testing.faults import Fault
from daemon.testing.harness import open_channel
from daemon.testing.suite.arrivals import Arrivals, Arrived, ArrivedFiles
from daemon.testing.suite.sender import Sender


class Provider(Protocol):
    """What the suite needs of a stand-in. All those in `daemon.testing` have it."""

    fault: Fault | None

    async def start(self) -> None: ...

    async def stop(self) -> None: ...


class Fixtures:
    channel_class: ClassVar[type[Channel[Any]]]
    pytestmark: ClassVar = [pytest.mark.anyio]

    @pytest.fixture
    def provider(self) -> Provider:
        """A running stand-in."""
        raise NotImplementedError("supply the fixture `provider`")

    @pytest.fixture
    def settings(self, provider: Any) -> Mapping[str, Any]:
        """The channel's table, pointing at the stand-in."""
        return dict(provider.settings)

    @pytest.fixture
    def arrived(self) -> Arrived:
        """A function that lists what the stand-in has taken: title and body, a string for each."""
        raise NotImplementedError("supply the fixture `arrived`")

    @pytest.fixture
    def address(self, channel: Channel[Any]) -> str:
        assert channel.own_addresses(), "put `to` in `settings`, or supply the fixture `address`"
        return channel.own_addresses()[0]

    @pytest.fixture
    def secrets(self, channel: Channel[Any]) -> Sequence[str]:
        """What no outcome may contain."""
        return list(_secrets_in(channel.settings))

    @pytest.fixture
    def anyio_backend(self) -> object:
        return "asyncio", {"use_uvloop": True}

    @pytest.fixture
    async def channel(self, settings: Mapping[str, Any]) -> AsyncIterator[Channel[Any]]:
        async with open_channel(self.channel_class, settings) as channel:
            yield channel

    @pytest.fixture
    def arrived_files(self) -> ArrivedFiles | None:
        """A function that lists the name and content of each file that the stand-in has taken."""
        return None

    @pytest.fixture
    def arrived_links(self) -> Arrived | None:
        """A function that lists the buttons and links that `arrived` omits: label and target."""
        return None

    @pytest.fixture
    def arrived_edits(self) -> Arrived | None:
        """A function that lists the text of each message that has been edited."""
        return None

    @pytest.fixture
    def delete_messages(self) -> Callable[[], object] | None:
        """A function that deletes the stand-in's messages, as their reader might."""
        return None

    # The prefix keeps these two from hiding a fixture of the plugin's own.
    @pytest.fixture
    def suite_sender(self, channel: Channel[Any], address: str) -> Sender:
        return Sender(channel, address)

    @pytest.fixture
    def suite_arrivals(
        self,
        channel: Channel[Any],
        arrived: Arrived,
        arrived_files: ArrivedFiles | None,
        arrived_links: Arrived | None,
        arrived_edits: Arrived | None,
    ) -> Arrivals:
        return Arrivals(channel, arrived, arrived_files, arrived_links, arrived_edits)


def _secrets_in(value: object) -> Iterator[str]:
    match value:
        case SecretStr():
            yield value.get_secret_value()
        case BaseModel():
            yield from _secrets_in(dict(value))
        case dict():
            yield from _secrets_in(list(value.values()))
        case list() | tuple():
            for item in value:
                yield from _secrets_in(item)
