"""The base class of channels: a settings model and one required method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar, get_args

from daemon.channels.context import ChannelContext
from daemon.config.channel import ChannelSettings
from daemon.model.message import Message
from daemon.model.outcome import Outcome

SettingsT = TypeVar("SettingsT", bound=ChannelSettings)

_PROXY_SETTING = ChannelSettings.model_fields["proxy"].annotation


class FoundAddress(NamedTuple):
    """An address that `Channel.discover` found, with words by which a person knows it."""

    address: str
    description: str


class Channel(ABC, Generic[SettingsT]):
    """Sends to one provider. Subclass `Channel[YourSettings]` and write `send`.

    An instance is built for each version of its settings, also by `tidings check`, so `__init__`
    must not touch the network.
    """

    settings_model: ClassVar[type[ChannelSettings]] = ChannelSettings
    digest_bytes: int = 20_000
    """The bytes of text at which a digest is split into several messages. A larger item goes
    alone. `__init__` may set it, if it depends on the settings."""
    addresses_are_labels: ClassVar[bool] = False
    """Whether an address only names something in the settings, so that two channels of this type
    may mean different destinations by it."""
    wants_letter: ClassVar[bool] = False
    """Whether `Message.letter` is to be rendered."""
    edits_silently: ClassVar[bool] = False
    """Whether `update` can change a message without its reader noticing."""

    replaces_messages: ClassVar[bool] = False
    """Whether an update takes its message's place, silently or not. It then learns of answers."""

    sends_files: bool = False
    """Whether it deals with `Message.attachments`. If not, the body links to them."""

    shows_buttons: bool = False
    """Whether it shows `Message.buttons` and `question_status`. If not, they are in the body."""
    shows_tags: ClassVar[bool] = False
    """Whether it shows an event's `tags`. If not, those of an ntfy sender are in the text."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for base in cls.__dict__.get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, ChannelSettings):
                    cls.settings_model = argument

    def __init__(self, settings: SettingsT, context: ChannelContext) -> None:
        self.settings = settings
        self.context = context
        # A plugin may have a setting of its own by this name.
        if type(settings).model_fields["proxy"].annotation == _PROXY_SETTING:
            context.proxy_url = settings.proxy

    @abstractmethod
    async def send(self, message: Message, address: str) -> Outcome:
        """Send once. An exception, or running past `settings.timeout`, is a channel fault."""

    async def update(self, message: Message, address: str) -> Outcome:
        """Send a message that follows earlier ones, which `message.update` describes."""
        return await self.send(message, address)

    async def start(self) -> None:
        """Prepare for sending. If it raises, it is called again before the next send."""
        return

    async def close(self) -> None:
        """Release what was opened. Called once, also if `start` never succeeded."""
        return

    async def run(self) -> None:
        """Do background work while this is the current instance. Restarted if it raises."""
        return

    def check_address(self, address: str) -> str:
        """Return the address in its usual spelling, or raise `ValueError` saying what is wrong."""
        return address

    def own_addresses(self) -> Sequence[str]:
        """Return where a route without `to` sends. These show in history, so hold no secret."""
        return self.settings.to

    def breaker_key(self, address: str) -> str:
        """Return the name of the address's service. Each service has a breaker of its own."""
        return ""

    async def test(self, message: Message, address: str) -> Outcome:
        """Send the message of `tidings channels test`."""
        return await self.send(message, address)

    def preview(self, message: Message) -> str:
        """Return what `send` would send, for a person to read."""
        return "\n".join(filter(None, [message.title, message.body.plain, message.link]))

    async def discover(self) -> Sequence[FoundAddress]:
        """Return the addresses that the provider knows of, such as a bot's chats."""
        return ()

    async def forget(self, address: str) -> None:
        """Remove from `context.state` what it holds of an address, whose person was deleted."""
        return

    @property
    def can_connect(self) -> bool:
        """Whether people can add their own address through `connect_url`."""
        return False

    async def connect_url(self, code: str) -> str:
        """Return a link that brings `code` back to `run`, which calls `context.connect`."""
        raise NotImplementedError

    async def subscription_key(self) -> str | None:
        """Return the key that browsers subscribe with, if it has `DeviceChannelSettings`."""
        return None
