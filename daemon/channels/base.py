"""What a channel is: a settings model and one required method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar, get_args

from daemon.channels.context import ChannelContext
from daemon.config.channel import ChannelSettings
from daemon.model.message import Message
from daemon.model.outcome import Outcome

SettingsT = TypeVar("SettingsT", bound=ChannelSettings)


class FoundAddress(NamedTuple):
    address: str
    description: str


class Channel(ABC, Generic[SettingsT]):
    """A way out. Subclass `Channel[YourSettings]` and write `send`; the rest is optional.

    One is built for each version of its settings, also by `tidings check`, so `__init__` must
    not touch the network.
    """

    settings_model: ClassVar[type[ChannelSettings]] = ChannelSettings
    digest_bytes: ClassVar[int] = 20_000
    """How much UTF-8 the text of a digest may take before it is split in two."""
    addresses_are_labels: ClassVar[bool] = False
    """Whether an address only names something in the settings, so that two channels of this type
    may mean different destinations by it."""
    wants_letter: ClassVar[bool] = False
    """Whether `Message.letter` is to be rendered."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for base in cls.__dict__.get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, ChannelSettings):
                    cls.settings_model = argument

    def __init__(self, settings: SettingsT, context: ChannelContext) -> None:
        self.settings = settings
        self.context = context

    @abstractmethod
    async def send(self, message: Message, address: str) -> Outcome:
        """Try once. An exception, or running past `settings.timeout`, is a channel fault."""

    async def start(self) -> None:
        """Prepare for sending. If it raises, it is called again before the next send."""
        return

    async def close(self) -> None:
        """Release what was opened. Called once, also if `start` never succeeded."""
        return

    async def run(self) -> None:
        """Background work, while this is the current instance. Restarted if it raises."""
        return

    def check_address(self, address: str) -> str:
        """The address in its usual spelling. Raises `ValueError` with what is wrong with it."""
        return address

    def own_addresses(self) -> Sequence[str]:
        """Where a route without `to` sends. They show in history, so they hold no secret."""
        return self.settings.to

    def breaker_key(self, address: str) -> str:
        """Addresses with different keys are different services, each with a breaker of its own."""
        return ""

    async def test(self, message: Message, address: str) -> Outcome:
        """What `tidings channels test` calls."""
        return await self.send(message, address)

    def preview(self, message: Message) -> str:
        """What `send` would put on the wire, for a person to read."""
        return "\n".join(filter(None, [message.title, message.body.plain, message.link]))

    async def discover(self) -> Sequence[FoundAddress]:
        """Addresses that the provider knows of, such as the chats that have written to a bot."""
        return ()

    @property
    def can_connect(self) -> bool:
        """Whether people can add their own address through `connect_url`."""
        return False

    async def connect_url(self, code: str) -> str:
        """A link that brings `code` back to `run`, which passes it to `context.connect`."""
        raise NotImplementedError

    async def subscription_key(self) -> str | None:
        """For a channel with `DeviceChannelSettings`: the key that browsers subscribe with."""
        return None
