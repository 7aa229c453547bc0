"""A message: what a channel is given to send, already in the reader's language."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from daemon.model.event import Event, Priority

Style = Literal["bold", "italic", "strike", "code", "pre", "quote", "link"]
_SPAN_SIZE = 100


@dataclass(frozen=True, slots=True)
class Span:
    """A style over `Body.text[start:end]`. Spans nest; offsets count code points."""

    style: Style
    start: int
    end: int
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Body:
    """One body in three forms. A body published as text is `text` and `plain` unchanged."""

    text: str = ""
    """The words without markup, to be used together with `spans`."""
    spans: tuple[Span, ...] = ()
    html: str = ""
    """A safe HTML fragment."""

    @property
    def size(self) -> int:
        """Roughly the bytes that it takes, and so the work of going through it."""
        return len(self.text) + len(self.html) + _SPAN_SIZE * len(self.spans)

    @property
    def plain(self) -> str:
        """The body as plain text: `text`, with each link's target after its words."""
        pieces, done = [], 0
        for span in sorted(self.spans, key=lambda span: span.end):
            if span.url and span.url.removeprefix("mailto:") != self.text[span.start : span.end]:
                pieces += [self.text[done : span.end], f" ({span.url})"]
                done = span.end
        return "".join(pieces) + self.text[done:]


@dataclass(frozen=True, slots=True)
class Letter:
    """A whole mail: the body inside the layout, with greeting, button and footer."""

    text: str
    html: str


@dataclass(frozen=True, slots=True)
class Acknowledgement:
    """The link and code with which the reader can stop an escalation."""

    label: str
    url: str | None
    """A page with a button; opening it changes nothing. `None` without a public address."""
    code: str
    """For `ChannelContext.acknowledge`. ASCII, 64 characters at most."""

    @property
    def line(self) -> str:
        """The label and the URL, for where there are no buttons. Empty without a URL."""
        return f"{self.label}: {self.url}" if self.url else ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Update:
    """The earlier messages to this address that a message follows, and how it is to be shown."""

    first_id: str
    """The `Message.id` of the first."""
    first_title: str
    first_provider_id: str | None
    provider_id: str | None
    """What the latest send returned. Until an update returns another, that is the first's."""
    replaces: bool
    """Whether it takes that message's place. If not, it is a message beside it."""
    wakes: bool
    """The reader must notice it as they would a new message, which an edit does not achieve."""
    is_silent: bool
    """It must not be noticed at all. Only a channel with `edits_silently` is given such a one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    id: str
    """The same on every attempt, and unlike any other installation's. Letters, digits and `-`."""
    title: str
    """Never empty. It may hold any character, line breaks too."""
    title_is_derived: bool = False
    """The event had no title, so this is the start of the body; a chat need not repeat it."""
    body: Body
    link: str | None = None
    """An absolute URL. For a browser's push subscription it may be a path on the daemon."""
    link_label: str = "Open"
    priority: Priority = Priority.NORMAL
    events: tuple[Event, ...]
    """The events, oldest first: one, or several for a digest."""
    created_at: datetime
    """When the (newest) event was accepted."""
    language: str = "en"
    recipient: str | None = None
    """The person's id; `None` for one of the channel's own addresses."""
    recipient_name: str = ""
    unsubscribe_url: str | None = None
    acknowledgement: Acknowledgement | None = None
    letter: Letter | None = None
    """Set for channels with `wants_letter`."""
    progress: str | None = None
    """The latest `Outcome.progress` of an earlier attempt."""
    thread: str | None = None
    """The same for all messages of a thread, and like `id` in form. `None` if it is in none."""
    update: Update | None = None

    @property
    def size(self) -> int:
        """Roughly the bytes that its body and events take."""
        return self.body.size + sum(event.size for event in self.events)
