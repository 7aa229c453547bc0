"""What a message is rendered from: its events, what went before it, and its channel's format."""

from collections.abc import Sequence
from typing import NamedTuple

from daemon.catalog.message_links import StoredFiles
from daemon.model.delivery import Delivery, Tone
from daemon.model.event import Event
from daemon.model.message import Message
from daemon.model.recipient import Recipient, RenderData


class ChannelFormat(NamedTuple):
    """The properties of a channel that rendering depends on."""

    language: str | None = None
    digest_bytes: int = 20_000
    wants_letter: bool = False
    shows_links: bool = True
    """False for push subscriptions: there the whole message is one link, which may be a path."""
    sends_files: bool = False
    shows_buttons: bool = False
    shows_tags: bool = False

    def fit(self, message: Message) -> Message:
        """Return the message with links in place of the files and buttons that it cannot show."""
        if message.attachments and not self.sends_files:
            message = message.with_links_to(message.attachments)
        return message if self.shows_buttons else message.with_buttons_as_links()


class Earlier(NamedTuple):
    """What an address has had of a message's thread."""

    first: Delivery
    first_title: str
    latest: Delivery
    tone: Tone
    replaces: bool
    has_new_files: bool = False
    older_provider_ids: tuple[str, ...] = ()


class Content(NamedTuple):
    """The events, recipient and related data of a message, as read for one attempt."""

    events: Sequence[Event]
    recipient: Recipient | None
    render_data: RenderData
    earlier: Earlier | None = None
    now: float = 0.0
    files: StoredFiles = StoredFiles()
