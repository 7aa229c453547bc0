"""Makes the links and files of a message that depend on its delivery: all that is signed."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from daemon.catalog.buttons import AnswerCode, ButtonMaker
from daemon.catalog.file_links import FileLinks
from daemon.catalog.languages import Words
from daemon.catalog.links import Site, external_url
from daemon.catalog.signing import Purpose, Signer
from daemon.catalog.types import Catalog
from daemon.catalog.unsubscribe_token import unsubscribe_token
from daemon.config.settings import ServerSettings
from daemon.model.attachment import Attachment, FileReader
from daemon.model.bare_address import person_id
from daemon.model.delivery import Delivery
from daemon.model.event import Event
from daemon.model.message import Acknowledgement


class Identity(NamedTuple):
    """The installation's id, link signer and listening address."""

    id: str
    signer: Signer
    local_url: str


class StoredFiles(NamedTuple):
    """The way to the contents of a message's files."""

    reader: FileReader | None = None
    missing: Collection[str] = ()


class MessageLinks:
    def __init__(self, server: ServerSettings, identity: Identity, file_lifetime: float) -> None:
        self.files = FileLinks(identity.signer, file_lifetime)
        self.external_url = external_url(server, identity.local_url)
        self._identity = identity

    def base_url(self, *, may_be_relative: bool) -> str | None:
        return self.external_url or ("" if may_be_relative else None)

    def acknowledgement(
        self, delivery: Delivery, events: Sequence[Event], words: Words
    ) -> Acknowledgement | None:
        if not any(event.wants_acknowledgement and not event.acknowledged_at for event in events):
            return None
        code = self._identity.signer.sign(Purpose.ACKNOWLEDGE, str(delivery.id))
        url = self.external_url and f"{self.external_url}/app/ack/{code}"
        return Acknowledgement(words.say("acknowledge"), url, code)

    def unsubscribe_url(
        self, catalog: Catalog, delivery: Delivery, events: Sequence[Event]
    ) -> str | None:
        if self.external_url is None or not person_id(delivery.recipient):
            return None
        token = unsubscribe_token(self._identity.signer, catalog, delivery, events)
        return token and f"{self.external_url}/app/unsubscribe/{token}"

    def button_maker(
        self, delivery: Delivery, event: Event, site: Site, base_url: str | None, now: float
    ) -> ButtonMaker:
        page = AnswerCode(delivery.id, None, self.files.expiry(now) if event.attachments else 0)
        return ButtonMaker(self._identity.signer, page, base_url, site)

    def attachments(
        self, event: Event, stored: StoredFiles, base_url: str | None, words: Words, now: float
    ) -> list[Attachment]:
        links, paths = self.files.links(event, now, base_url, words), self.files.paths(event, now)
        local = self.external_url or self._identity.local_url
        return [
            Attachment(file, link, local + path, stored.reader)
            for file, link, path in zip(event.attachments, links, paths, strict=True)
            if file.id not in stored.missing
        ]
