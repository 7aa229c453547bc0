"""Renders events into the message of one delivery. It runs for every attempt."""

import math
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter

from daemon.catalog.buttons import link_button
from daemon.catalog.digest import digest_item, digest_text, in_reading_order, title_of_alerts
from daemon.catalog.email_layout import render_email
from daemon.catalog.event_text import (
    EventText,
    RenderContext,
    declared_text,
    label_of,
    own_text,
    with_alert_status,
    with_tags,
)
from daemon.catalog.files_and_buttons import FILES_IN_A_DIGEST, with_buttons, with_files
from daemon.catalog.formats import UserLocale
from daemon.catalog.languages import Words, translated
from daemon.catalog.links import Link, Site, link_or_path
from daemon.catalog.markup import with_paragraph
from daemon.catalog.message_links import Identity, MessageLinks
from daemon.catalog.render_inputs import ChannelFormat, Content, Earlier
from daemon.catalog.signing import bounce_signature
from daemon.catalog.templates import TemplateFailure
from daemon.catalog.text_cache import TextCache
from daemon.catalog.types import Catalog
from daemon.config.settings import AttachmentSettings, ServerSettings
from daemon.model.bare_address import person_id
from daemon.model.computing import TooManySteps, count_bytes, count_steps, within_steps
from daemon.model.delivery import Delivery, Tone
from daemon.model.errors import Invalid
from daemon.model.event import Event, UpdateKind
from daemon.model.mailbox import parse_mailbox
from daemon.model.message import Body, Letter, Message, Update
from daemon.model.recipient import Recipient, RenderData, Tenant
from daemon.model.resources import shortage

# A digest is packed inside a transaction. An event that takes longer to render goes alone.
_STEPS_OF_A_DIGEST_ITEM = 5000
_STEPS_OF_A_SHORT_ITEM = 5


class Renderer:
    def __init__(
        self,
        catalog: Catalog,
        server: ServerSettings,
        identity: Identity,
        attachments: AttachmentSettings | None = None,
    ) -> None:
        self._catalog = catalog
        self._server = server
        self._identity = identity
        self._texts = TextCache()
        self.public_url = server.public_url or identity.local_url
        """For pages and sign-in links. It may be a loopback address, so messages do not use it."""
        self.links = MessageLinks(
            server, identity, (attachments or AttachmentSettings()).link_lifetime
        )
        self.most_digest_files = math.inf if self.links.external_url else FILES_IN_A_DIGEST

    def site(self, tenant: Tenant) -> Site:
        base_url = tenant.base_url or self.links.external_url
        name = tenant.name or self._server.name
        return Site(name, base_url, tenant.app_scheme, tenant.logo, tenant.color)

    def user_locale(
        self, recipient: Recipient | None, tenant: Tenant, channel_language: str | None = None
    ) -> UserLocale:
        """Return the recipient's language and time zone, or the defaults that apply."""
        language, timezone = (recipient.language, recipient.timezone) if recipient else (None, None)
        return UserLocale(
            language or channel_language or tenant.language or self._server.language,
            timezone or tenant.timezone or self._server.timezone,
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

    def is_personal(self, event: Event) -> bool:
        """Return whether the event's templates use the recipient, so that no two share a text."""
        version = self._catalog.version_of(event) if event.declared else None
        return version is not None and version.uses_recipient

    def render_context(
        self,
        event: Event,
        render_data: RenderData,
        user_locale: UserLocale,
        reader: Recipient | None = None,
    ) -> RenderContext:
        context = RenderContext.of(
            event, render_data, user_locale, self._server.language, self.site(render_data.tenant)
        )
        return context._replace(reader=reader) if reader and self.is_personal(event) else context

    def event_text(
        self,
        event: Event,
        render_data: RenderData,
        user_locale: UserLocale,
        reader: Recipient | None = None,
        *,
        lists_tags: bool = True,
    ) -> EventText:
        """Return the event's text, cached.

        Raises `Invalid` if the payload no longer fits its type, and `TemplateFailure`.
        """
        render_context = self.render_context(event, render_data, user_locale, reader)
        if event.shows_tags and not lists_tags:
            return self.fresh_text(event, render_context._replace(lists_tags=False))
        if event.sensitive:
            return self.fresh_text(event, render_context)
        render = partial(self.fresh_text, event, render_context)
        return self._texts.get(event.id, render_context, render)

    def fresh_text(
        self, event: Event, render_context: RenderContext, *, check: bool = True
    ) -> EventText:
        """Return the event's text, uncached. With `check`, validate its payload first."""
        count_bytes(event.size)
        if event.is_withheld:
            label = label_of(self._catalog.version_of(event), render_context)
            text = own_text(event, render_context, label)
        elif not event.declared:
            text = own_text(event, render_context)
        elif version := self._catalog.version_of(event):
            if check:
                version.check_payload(event.payload)
            text = declared_text(event, version, render_context)
        else:
            raise Invalid(f"{event.type} has no version {event.payload_version}", "payload_version")
        return with_alert_status(with_tags(text, event, render_context), event, render_context)

    def digest_size(
        self,
        event: Event,
        render_data: RenderData,
        reader: Recipient | None,
        channel_format: ChannelFormat,
    ) -> int | None:
        """Return the UTF-8 bytes that the event adds to a digest's plain body.

        Returns `None` if it cannot be rendered, or not quickly.
        """
        user_locale = self.user_locale(reader, render_data.tenant, channel_format.language)
        try:
            event_text = within_steps(
                _STEPS_OF_A_DIGEST_ITEM, self.event_text, event, render_data, user_locale, reader
            )
        except Exception as error:
            if shortage(error):
                raise
            return None
        item = self._digest_item(event, event_text, render_data, channel_format, event.created_at)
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
        events, recipient, render_data, earlier, *_ = content
        site = self.site(render_data.tenant)
        user_locale = self.user_locale(recipient, render_data.tenant, channel_format.language)
        if len(events) == 1:
            lists_tags = not channel_format.shows_tags
            event_text = self.event_text(
                events[0], render_data, user_locale, recipient, lists_tags=lists_tags
            )
        else:
            event_text = self._digest(content, user_locale, channel_format)
        count_bytes(event_text.body.size)
        words = self.words(event_text.language)
        link_site = site if channel_format.shows_links else site.with_relative_links()
        link, path = link_or_path(event_text.target, link_site)
        thread = events[0].thread if len(events) == 1 else None
        message = Message(
            id=self._message_id(delivery.id),
            title=event_text.title,
            title_is_derived=event_text.title_is_derived,
            body=with_paragraph(event_text.body, path) if path else event_text.body,
            link=link,
            link_label=event_text.button or words.say("open"),
            priority=max([event.priority for event in events], key=attrgetter("rank")),
            events=tuple(events),
            created_at=datetime.fromtimestamp(events[-1].created_at, UTC),
            language=event_text.language,
            recipient=person_id(recipient.id) if recipient else None,
            recipient_name=recipient.name if recipient else "",
            unsubscribe_url=self.links.unsubscribe_url(self._catalog, delivery, events),
            acknowledgement=self.links.acknowledgement(delivery, events, words),
            progress=delivery.progress,
            thread=self._message_id(thread) if thread else None,
            update=earlier and self._update(earlier, events[0]),
        )
        if any(event.attachments for event in events):
            message = with_files(message, content, self.links, channel_format, words)
        if len(events) == 1 and (event_text.actions or message.attachments):
            base_url = self.links.base_url(may_be_relative=not channel_format.shows_links)
            maker = self.links.button_maker(delivery, events[0], link_site, base_url, content.now)
            message = with_buttons(message, event_text, content, maker, words)
        if not channel_format.wants_letter:
            return message
        declared = self._catalog.type_of(events[0]) if len(events) == 1 else None
        layout = (declared and declared.layout) or self._catalog.layout
        user_locale = user_locale._replace(language=event_text.language)

        def render(message: Message) -> Letter:
            return render_email(message, layout, site, recipient, words, user_locale)

        tenant = render_data.tenant
        of_mail = {
            "letter": render(message),
            "render_letter": render,
            "sender": parse_mailbox(tenant.sender) if tenant.sender else None,
            "reply_to": parse_mailbox(tenant.reply_to) if tenant.reply_to else None,
            "signature": bounce_signature(self._identity.signer, delivery),
        }
        # Nobody else has it yet, and `replace` would take as long as the layout.
        for name, value in of_mail.items():
            object.__setattr__(message, name, value)
        return message

    def _message_id(self, number: int) -> str:
        return f"{number}-{self._identity.id}"

    def _update(self, earlier: Earlier, event: Event) -> Update:
        first = earlier.first
        return Update(
            first_id=self._message_id(first.digest_id or first.id),
            first_title=earlier.first_title,
            first_provider_id=first.provider_id,
            provider_id=earlier.latest.provider_id,
            replaces=earlier.replaces,
            wakes=earlier.tone is Tone.WAKING,
            is_silent=earlier.tone is Tone.SILENT,
            only_closes=event.update_kind is UpdateKind.CLOSED,
            has_new_files=earlier.has_new_files,
            older_provider_ids=earlier.older_provider_ids,
        )

    def _digest(
        self, content: Content, user_locale: UserLocale, channel_format: ChannelFormat
    ) -> EventText:
        events, render_data = content.events, content.render_data
        first, *others = (self._catalog.type_of(event) for event in events)
        category = ""
        if first and all(other and other.category.key == first.category.key for other in others):
            category = translated(first.category.label, user_locale.language, self._server.language)
        words, items = self.words(user_locale.language), []
        for event in in_reading_order(events):
            count_steps(_STEPS_OF_A_SHORT_ITEM)
            render_context = self.render_context(event, render_data, user_locale, content.recipient)
            text = self.text_or_label(event, render_context, words.say("text_missing"))
            items.append(self._digest_item(event, text, render_data, channel_format, content.now))
        digest = digest_text(items, category, words)
        return digest._replace(title=title_of_alerts(events, words) or digest.title)

    def _digest_item(
        self,
        event: Event,
        text: EventText,
        render_data: RenderData,
        channel_format: ChannelFormat,
        now: float,
    ) -> Body:
        if not channel_format.shows_links:
            return digest_item(text, Link())
        site = self.site(render_data.tenant)
        further = [link_button(action, site) for action in text.actions if action.url]
        if event.attachments and (base_url := self.links.external_url):
            count_steps(_STEPS_OF_A_SHORT_ITEM * len(event.attachments))
            further += self.links.files.links(event, now, base_url, self.words(text.language))
        return digest_item(text, link_or_path(text.target, site), further)
