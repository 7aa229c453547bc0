"""A message: what a channel is given to send, already in the reader's language."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from html import escape
from typing import Any, Literal

from daemon.model.attachment import Attachment, Button
from daemon.model.event import Event, Priority
from daemon.model.mailbox import Mailbox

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
        if not self.spans:
            return self.text
        pieces, done = [], 0
        for span in sorted(self.spans, key=lambda span: span.end):
            if span.url and span.url.removeprefix("mailto:") != self.text[span.start : span.end]:
                pieces += [self.text[done : span.end], f" ({span.url})"]
                done = span.end
        return "".join(pieces) + self.text[done:]

    def with_links(self, links: Sequence[Button], *, spelt_out: bool = False) -> "Body":
        """Return it with a further paragraph, in which each link has a line."""
        if not links:
            return self
        text, spans, html = self.text + "\n" * bool(self.text), list(self.spans), []
        for link in links:
            shown = link.url if spelt_out and link.url else link.label
            text += "\n" * bool(text) + (link.line if spelt_out else link.label)
            if link.url:
                spans.append(Span("link", len(text) - len(shown), len(text), link.url))
            label = escape(link.label)
            html.append(f'<a href="{escape(link.url)}">{label}</a>' if link.url else label)
        return Body(text, tuple(spans), f"{self.html}<p>{'<br>'.join(html)}</p>")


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
    only_closes: bool = False
    """All that is new is `Message.question_status`. It is silent, and also goes to a channel
    that only `replaces_messages`."""
    has_new_files: bool = False
    """Some of the attachments did not come with the message that it follows."""
    older_provider_ids: tuple[str, ...] = ()
    """With `only_closes`: of the few further messages here that still offer the answers."""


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
    sender: Mailbox | None = None
    reply_to: Mailbox | None = None
    """These two are the tenant's `from` and `reply_to`, for a channel that `wants_letter`."""
    signature: str = ""
    """Of its id and address, for the same channels. A bounce must quote it."""
    unsubscribe_url: str | None = None
    acknowledgement: Acknowledgement | None = None
    letter: Letter | None = None
    """Set for channels with `wants_letter`."""
    progress: str | None = None
    """The latest `Outcome.progress` of an earlier attempt."""
    thread: str | None = None
    """The same for all messages of a thread, and like `id` in form. `None` if it is in none."""
    update: Update | None = None
    attachments: tuple[Attachment, ...] = ()
    """Empty unless the channel `sends_files`; the body then links to them."""
    buttons: tuple[Button, ...] = ()
    """Up to three. Like the next two, it is in the body unless the channel `shows_buttons`."""
    page: Button | None = None
    """The link to a page with the text and all the buttons and files."""
    question_status: str = ""
    """How its question has ended, such as "Ana answered: Yes". Its answers are then gone."""
    render_letter: "Callable[[Message], Letter] | None" = field(default=None, repr=False)

    @property
    def progress_count(self) -> int:
        """`progress`, for a channel that only counts in it. 0 at first."""
        return int(self.progress) if self.progress and self.progress.isdecimal() else 0

    @property
    def own_link(self) -> str | None:
        """`link`, unless one of the buttons leads there too."""
        is_a_button = self.buttons and any(each.url == self.link for each in self.buttons)
        return None if is_a_button else self.link

    @property
    def button_links(self) -> list[Button]:
        """What stands in for the buttons in plain text: one link for all answers, and the rest."""
        has_answers = self.page and any(button.answer for button in self.buttons)
        lines = [Button(self.question_status, None)] if self.question_status else []
        lines += [self.page] if has_answers and self.page else []
        return lines + [button for button in self.buttons if not button.answer]

    def with_links_to(self, attachments: Sequence[Attachment]) -> "Message":
        """Return it without these attachments, and with a link to each after the body."""
        if not attachments:
            return self
        kept = tuple(each for each in self.attachments if each not in attachments)
        body = self.body.with_links([each.link for each in attachments])
        return self._with(body, attachments=kept)

    def with_buttons_as_links(self) -> "Message":
        """Return it without buttons, and with `button_links` after the body."""
        if not (links := self.button_links):
            return self
        body = self.body.with_links(links, spelt_out=True)
        return self._with(body, link=self.own_link, buttons=(), page=None, question_status="")

    def _with(self, body: Body, **changes: Any) -> "Message":
        message = replace(self, body=body, **changes)
        if self.render_letter is None:
            return message
        return replace(message, letter=self.render_letter(message))

    @property
    def size(self) -> int:
        """Roughly the bytes that its body and events take."""
        return self.body.size + sum([event.size for event in self.events])
