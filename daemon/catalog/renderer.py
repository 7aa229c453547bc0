"""Renders events into the message of one delivery. It runs for every attempt."""

import math
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from daemon.catalog.digest import MOST_LINES, digest_wording
from daemon.catalog.formats import Reader
from daemon.catalog.languages import Words, translated
from daemon.catalog.letter import write_letter
from daemon.catalog.links import LinkForm, Site, build_link
from daemon.catalog.signing import Purpose, Signer
from daemon.catalog.templates import TemplateFailure
from daemon.catalog.types import Catalog
from daemon.catalog.wording import Scene, Wording, declared_wording, label_of, own_wording
from daemon.config.settings import ServerSettings
from daemon.model.delivery import Delivery
from daemon.model.errors import Invalid
from daemon.model.event import Event, Priority
from daemon.model.message import Acknowledgement, Message
from daemon.model.recipient import Facts, Recipient, Tenant

_CACHED_WORDINGS = 64
# Or a template that runs out of time would do so once for each person of a broadcast.
_FAILURE_SECONDS = 2.0


class Identity(NamedTuple):
    """What makes this installation's ids and links its own."""

    id: str
    signer: Signer
    local_url: str


class Medium(NamedTuple):
    """What rendering needs to know of a channel."""

    language: str | None = None
    digest_bytes: int = 20_000
    wants_letter: bool = False
    shows_links: bool = True


class Content(NamedTuple):
    """What a message is made from, as read for one attempt."""

    events: Sequence[Event]
    recipient: Recipient | None
    facts: Facts


class _Cached(NamedTuple):
    scene: Scene
    result: Wording | str
    """Or why its template failed."""
    until: float = math.inf


class Renderer:
    def __init__(self, catalog: Catalog, server: ServerSettings, identity: Identity) -> None:
        self._catalog = catalog
        self._server = server
        self._identity = identity
        self._wordings: OrderedDict[tuple[int, Reader], _Cached] = OrderedDict()
        self.public_url = server.public_url or identity.local_url

    def site(self, tenant: Tenant) -> Site:
        base_url = tenant.base_url or self.public_url
        return Site(tenant.name or self._server.name, base_url, tenant.app_scheme)

    def reader(
        self, recipient: Recipient | None, tenant: Tenant, channel_language: str | None = None
    ) -> Reader:
        language, timezone = (recipient.language, recipient.timezone) if recipient else (None, None)
        return Reader(
            language or channel_language or tenant.language or self._server.language,
            timezone or self._server.timezone,
        )

    def words(self, language: str) -> Words:
        return Words(language, self._server.language)

    def scene(self, event: Event, facts: Facts, reader: Reader) -> Scene:
        return Scene.of(event, facts, reader, self._server.language, self.site(facts.tenant))

    def wording(self, event: Event, facts: Facts, reader: Reader) -> Wording:
        """Raises `Invalid` if the payload no longer fits its type, and `TemplateFailure`."""
        scene, key = self.scene(event, facts, reader), (event.id, reader)
        cached = self._wordings.get(key)
        if cached is None or cached.scene != scene or cached.until < time.monotonic():
            try:
                cached = _Cached(scene, self.fresh_wording(event, scene))
            except TemplateFailure as failure:
                cached = _Cached(scene, str(failure), time.monotonic() + _FAILURE_SECONDS)
            self._wordings[key] = cached
            if len(self._wordings) > _CACHED_WORDINGS:
                self._wordings.popitem(last=False)
        if isinstance(cached.result, str):
            raise TemplateFailure(cached.result)
        return cached.result

    def fresh_wording(self, event: Event, scene: Scene, *, check: bool = True) -> Wording:
        if not event.declared:
            return own_wording(event, scene)
        if version := self._catalog.version_of(event):
            if check:
                version.check_payload(event.payload)
            return declared_wording(event, version, scene)
        raise Invalid(f"{event.type} has no version {event.payload_version}", "payload_version")

    def can_render(self, event: Event, facts: Facts, reader: Reader) -> bool:
        try:
            self.wording(event, facts, reader)
        except (Invalid, TemplateFailure):
            return False
        return True

    def wording_or_label(self, event: Event, facts: Facts, reader: Reader) -> Wording:
        """For a list, where one event that cannot be rendered must not take the others along."""
        scene = self.scene(event, facts, reader)
        try:
            return self.fresh_wording(event, scene, check=False)
        except (Invalid, TemplateFailure):
            return own_wording(event, scene, label_of(self._catalog.version_of(event), scene))

    def message(self, delivery: Delivery, content: Content, medium: Medium) -> Message:
        """Raises what `wording` raises."""
        events, recipient, facts = content
        site, reader = (
            self.site(facts.tenant),
            self.reader(recipient, facts.tenant, medium.language),
        )
        if len(events) == 1:
            wording = self.wording(events[0], facts, reader)
        else:
            wording = self._digest(content, reader, medium)
        words = self.words(wording.language)
        message = Message(
            id=f"{delivery.id}-{self._identity.id}",
            title=wording.title,
            title_is_derived=wording.title_is_derived,
            body=wording.body,
            link=build_link(wording.target, site, LinkForm.ABSOLUTE),
            link_label=wording.button or words.say("open"),
            priority=max((event.priority for event in events), key=list(Priority).index),
            events=tuple(events),
            created_at=datetime.fromtimestamp(events[-1].created_at, UTC),
            language=wording.language,
            recipient=recipient.id if recipient else None,
            recipient_name=recipient.name if recipient else "",
            unsubscribe_url=self._unsubscribe_url(delivery, events) if recipient else None,
            acknowledgement=self._acknowledgement(delivery, events, words),
            progress=delivery.progress,
        )
        if not medium.wants_letter:
            return message
        declared = self._catalog.type_of(events[0]) if len(events) == 1 else None
        layout = (declared and declared.layout) or self._catalog.layout
        reader = reader._replace(language=wording.language)
        return replace(message, letter=write_letter(message, layout, site.name, words, reader))

    def _digest(self, content: Content, reader: Reader, medium: Medium) -> Wording:
        events, _, facts = content
        first, *others = (self._catalog.type_of(event) for event in events)
        category = ""
        if first and all(other and other.category.key == first.category.key for other in others):
            category = translated(first.category.label, reader.language, self._server.language)
        link = partial(build_link, site=self.site(facts.tenant), form=LinkForm.ABSOLUTE)
        return digest_wording(
            [self.wording_or_label(event, facts, reader) for event in events[:MOST_LINES]],
            len(events),
            category,
            self.words(reader.language),
            link if medium.shows_links else lambda _: None,
            medium.digest_bytes,
        )

    def _acknowledgement(
        self, delivery: Delivery, events: Sequence[Event], words: Words
    ) -> Acknowledgement | None:
        if not any(event.wants_acknowledgement and not event.acknowledged_at for event in events):
            return None
        code = self._identity.signer.sign(Purpose.ACKNOWLEDGE, str(delivery.id))
        return Acknowledgement(words.say("acknowledge"), f"{self.public_url}/app/ack/{code}", code)

    def _unsubscribe_url(self, delivery: Delivery, events: Sequence[Event]) -> str | None:
        """It switches off the types in this message, on this channel."""
        types = {
            event.type or "*"
            for event in events
            if not ((declared := self._catalog.type_of(event)) and declared.definition.mandatory)
        }
        if not types:
            return None
        # A header line has room for only so many. The page at the link says which they are.
        named = sorted(types - {"*"} or types)[:5]
        token = self._identity.signer.sign(
            Purpose.UNSUBSCRIBE, delivery.tenant, delivery.recipient, delivery.channel, *named
        )
        return f"{self.public_url}/app/unsubscribe/{token}"
