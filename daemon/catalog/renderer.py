"""Renders events into the message of one delivery. It runs for every attempt."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from daemon.catalog.digest import digest_item, digest_text, in_reading_order, title_of_alerts
from daemon.catalog.email_layout import render_email
from daemon.catalog.event_text import (
    EventText,
    RenderContext,
    declared_text,
    label_of,
    own_text,
    with_alert_status,
)
from daemon.catalog.formats import UserLocale
from daemon.catalog.languages import Words, translated
from daemon.catalog.links import Site, external_url, link_or_path
from daemon.catalog.markup import with_paragraph
from daemon.catalog.signing import Purpose, Signer
from daemon.catalog.templates import TemplateFailure
from daemon.catalog.text_cache import TextCache
from daemon.catalog.types import Catalog
from daemon.catalog.unsubscribe_token import unsubscribe_token
from daemon.config.settings import ServerSettings
from daemon.model.computing import TooManySteps, count_bytes, count_steps, within_steps
from daemon.model.delivery import Delivery, Tone
from daemon.model.errors import Invalid
from daemon.model.event import Event, Priority
from daemon.model.message import Acknowledgement, Body, Message, Update
from daemon.model.recipient import Recipient, RenderData, Tenant
from daemon.model.resources import shortage

# A digest is packed inside a transaction. An event that takes longer to render goes alone.
_STEPS_OF_A_DIGEST_ITEM = 5000
_STEPS_OF_A_SHORT_ITEM = 5


class Identity(NamedTuple):
    """The installation's id, link signer and listening address."""

    id: str
    signer: Signer
    local_url: str


class ChannelFormat(NamedTuple):
    """The properties of a channel that rendering depends on."""

    language: str | None = None
    digest_bytes: int = 20_000
    wants_letter: bool = False
    shows_links: bool = True
    """False for push subscriptions: there the whole message is one link, which may be a path."""


class Earlier(NamedTuple):
    """What an address has had of a message's thread."""

    first: Delivery
    first_title: str
    latest: Delivery
    tone: Tone
    replaces: bool


class Content(NamedTuple):
    """The events, recipient and related data of a message, as read for one attempt."""

    events: Sequence[Event]
    recipient: Recipient | None
    render_data: RenderData
    earlier: Earlier | None = None


class Renderer:
    def __init__(self, catalog: Catalog, server: ServerSettings, identity: Identity) -> None:
        self._catalog = catalog
        self._server = server
        self._identity = identity
        self._texts = TextCache()
        self.public_url = server.public_url or identity.local_url
        """For pages and sign-in links. It may be a loopback address, so messages do not use it."""
        self._external_url = external_url(server, identity.local_url)

    def site(self, tenant: Tenant) -> Site:
        base_url = tenant.base_url or self._external_url
        return Site(tenant.name or self._server.name, base_url, tenant.app_scheme)

    def user_locale(
        self, recipient: Recipient | None, tenant: Tenant, channel_language: str | None = None
    ) -> UserLocale:
        """Return the recipient's language and time zone, or the defaults that apply."""
        language, timezone = (recipient.language, recipient.timezone) if recipient else (None, None)
        return UserLocale(
            language or channel_language or tenant.language or self._server.language,
            timezone or self._server.timezone,
        )

    def actors_named(self, content: Content) -> tuple[str, ...]:
        """Return the people whom the templates of these events may name as their actors."""
        known = (
            e for e in content.events if e.declared and e.actor in content.render_data.actor_names
        )
        named = (e.actor for e in known if (v := self._catalog.version_of(e)) and v.uses_actor)
        return tuple(set(filter(None, named)))

    def words(self, language: str) -> Words:
        return Words(language, self._server.language)

    def render_context(
        self, event: Event, render_data: RenderData, user_locale: UserLocale
    ) -> RenderContext:
        return RenderContext.of(
            event, render_data, user_locale, self._server.language, self.site(render_data.tenant)
        )

    def event_text(
        self, event: Event, render_data: RenderData, user_locale: UserLocale
    ) -> EventText:
        """Return the event's text, cached.

        Raises `Invalid` if the payload no longer fits its type, and `TemplateFailure`.
        """
        render_context = self.render_context(event, render_data, user_locale)
        render = partial(self.fresh_text, event, render_context)
        return self._texts.get(event.id, render_context, render)

    def fresh_text(
        self, event: Event, render_context: RenderContext, *, check: bool = True
    ) -> EventText:
        """Return the event's text, uncached. With `check`, validate its payload first."""
        count_bytes(event.size)
        if not event.declared:
            return with_alert_status(own_text(event, render_context), event, render_context)
        if version := self._catalog.version_of(event):
            if check:
                version.check_payload(event.payload)
            text = declared_text(event, version, render_context)
            return with_alert_status(text, event, render_context)
        raise Invalid(f"{event.type} has no version {event.payload_version}", "payload_version")

    def digest_size(
        self,
        event: Event,
        render_data: RenderData,
        user_locale: UserLocale,
        channel_format: ChannelFormat,
    ) -> int | None:
        """Return the UTF-8 bytes that the event adds to a digest's plain body.

        Returns `None` if it cannot be rendered, or not quickly.
        """
        try:
            event_text = within_steps(
                _STEPS_OF_A_DIGEST_ITEM, self.event_text, event, render_data, user_locale
            )
        except Exception as error:
            if shortage(error):
                raise
            return None
        item = self._digest_item(event_text, render_data, channel_format)
        return len(item.plain.encode(errors="surrogatepass"))

    def text_or_label(
        self, event: Event, render_context: RenderContext, failure_note: str = ""
    ) -> EventText:
        """Return the event's text or, if that fails, its type's label and `failure_note`.

        For lists, where one event that cannot be rendered must not fail the others.
        """
        try:
            return self.fresh_text(event, render_context, check=False)
        except Exception as error:
            if isinstance(error, TooManySteps) or shortage(error):
                raise
            label = label_of(self._catalog.version_of(event), render_context)
            # If it is not the type that has failed, it is the event's own Markdown.
            is_type = isinstance(error, Invalid | TemplateFailure)
            text = own_text(
                event if is_type else replace(event, format="text"), render_context, label
            )
        return text._replace(body=with_paragraph(text.body, failure_note)) if failure_note else text

    def message(
        self, delivery: Delivery, content: Content, channel_format: ChannelFormat
    ) -> Message:
        """Return the message for one event or a digest. Raises what `event_text` raises."""
        events, recipient, render_data, earlier = content
        site = self.site(render_data.tenant)
        user_locale = self.user_locale(recipient, render_data.tenant, channel_format.language)
        if len(events) == 1:
            event_text = self.event_text(events[0], render_data, user_locale)
        else:
            event_text = self._digest(content, user_locale, channel_format)
        count_bytes(event_text.body.size)
        words = self.words(event_text.language)
        link, path = link_or_path(
            event_text.target, site if channel_format.shows_links else site.with_relative_links()
        )
        thread = events[0].thread if len(events) == 1 else None
        message = Message(
            id=self._message_id(delivery.id),
            title=event_text.title,
            title_is_derived=event_text.title_is_derived,
            body=with_paragraph(event_text.body, path) if path else event_text.body,
            link=link,
            link_label=event_text.button or words.say("open"),
            priority=max((event.priority for event in events), key=list(Priority).index),
            events=tuple(events),
            created_at=datetime.fromtimestamp(events[-1].created_at, UTC),
            language=event_text.language,
            recipient=recipient.id if recipient else None,
            recipient_name=recipient.name if recipient else "",
            unsubscribe_url=self._unsubscribe_url(delivery, events) if recipient else None,
            acknowledgement=self._acknowledgement(delivery, events, words),
            progress=delivery.progress,
            thread=self._message_id(thread) if thread else None,
            update=earlier and self._update(earlier),
        )
        if not channel_format.wants_letter:
            return message
        declared = self._catalog.type_of(events[0]) if len(events) == 1 else None
        layout = (declared and declared.layout) or self._catalog.layout
        user_locale = user_locale._replace(language=event_text.language)
        return replace(message, letter=render_email(message, layout, site.name, words, user_locale))

    def _message_id(self, number: int) -> str:
        return f"{number}-{self._identity.id}"

    def _update(self, earlier: Earlier) -> Update:
        first = earlier.first
        return Update(
            first_id=self._message_id(first.digest_id or first.id),
            first_title=earlier.first_title,
            first_provider_id=first.provider_id,
            provider_id=earlier.latest.provider_id,
            replaces=earlier.replaces,
            wakes=earlier.tone is Tone.WAKING,
            is_silent=earlier.tone is Tone.SILENT,
        )

    def _digest(
        self, content: Content, user_locale: UserLocale, channel_format: ChannelFormat
    ) -> EventText:
        events, _, render_data, _ = content
        first, *others = (self._catalog.type_of(event) for event in events)
        category = ""
        if first and all(other and other.category.key == first.category.key for other in others):
            category = translated(first.category.label, user_locale.language, self._server.language)
        words, items = self.words(user_locale.language), []
        for event in in_reading_order(events):
            count_steps(_STEPS_OF_A_SHORT_ITEM)
            render_context = self.render_context(event, render_data, user_locale)
            text = self.text_or_label(event, render_context, words.say("text_missing"))
            items.append(self._digest_item(text, render_data, channel_format))
        digest = digest_text(items, category, words)
        return digest._replace(title=title_of_alerts(events, words) or digest.title)

    def _digest_item(
        self, event_text: EventText, render_data: RenderData, channel_format: ChannelFormat
    ) -> Body:
        target = event_text.target if channel_format.shows_links else None
        return digest_item(event_text, link_or_path(target, self.site(render_data.tenant)))

    def _acknowledgement(
        self, delivery: Delivery, events: Sequence[Event], words: Words
    ) -> Acknowledgement | None:
        if not any(event.wants_acknowledgement and not event.acknowledged_at for event in events):
            return None
        code = self._identity.signer.sign(Purpose.ACKNOWLEDGE, str(delivery.id))
        url = self._external_url and f"{self._external_url}/app/ack/{code}"
        return Acknowledgement(words.say("acknowledge"), url, code)

    def _unsubscribe_url(self, delivery: Delivery, events: Sequence[Event]) -> str | None:
        if self._external_url is None:
            return None
        token = unsubscribe_token(self._identity.signer, self._catalog, delivery, events)
        return token and f"{self._external_url}/app/unsubscribe/{token}"
