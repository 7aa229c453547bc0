"""Turns events into messages with the daemon's own renderer, and hands them to one channel."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from daemon.catalog.email_layout import DEFAULT_LAYOUT
from daemon.catalog.message_links import Identity, StoredFiles
from daemon.catalog.render_inputs import Content, Earlier
from daemon.catalog.renderer import Renderer
from daemon.catalog.signing import Signer
from daemon.catalog.types import Catalog
from daemon.channels import Channel, Event, Message, Outcome, OutcomeKind
from daemon.channels.instance import ChannelInstance
from daemon.config.settings import ServerSettings
from daemon.loading import format_of
from daemon.model.attachment import FileReader
from daemon.model.delivery import Delivery, Tone
from daemon.model.event import DEFAULT_TENANT, UpdateKind
from daemon.model.file import File, FileMissing
from daemon.model.question import Action, Question, QuestionState, answer_ids
from daemon.model.recipient import RenderData, Tenant
from daemon.store.file_contents import CHUNK_BYTES
from daemon.testing.harness import make_file
from daemon.testing.suite.calls import deliver, expect
from daemon.testing.suite.reads import Reads

_IDENTITY = Identity("suite", Signer("suite"), "http://127.0.0.1:8470")
_PUBLIC_URL = "https://example.org"
_TITLE = "Front gate"
_ids = itertools.count(1)


@dataclass
class Queued:
    """One event's delivery, and what its attempts have come to."""

    delivery: Delivery
    event: Event
    message: Message
    """As rendered, before links take the place of what the channel cannot show."""
    contents: dict[File, bytes]
    outcomes: list[Outcome] = field(default_factory=list)
    reads: Reads = field(default_factory=Reads)


class Sender:
    """Stands for the daemon's queue towards one address."""

    def __init__(self, channel: Channel[Any], address: str) -> None:
        self.channel = channel
        self.has_public_url = True
        self.unreadable: set[File] = set()
        """Reading one of these fails after its first chunk."""
        self._address = address
        self._format = format_of(ChannelInstance(channel, None))
        self._contents: dict[File, bytes] = {}

    def store(self, name: str, content: bytes) -> File:
        """Return a file that an event can carry."""
        file = make_file(name, content)
        self._contents[file] = content
        return file

    def queue(
        self,
        body: str,
        files: Sequence[File] = (),
        actions: Sequence[Action] = (),
        *,
        answer: str | None = None,
    ) -> Queued:
        """Queue a first message. With `answer`, its question has ended before it leaves."""
        return self._queue(_event(body, files, actions), answer)

    def queue_update(
        self,
        thread: Sequence[Queued],
        body: str,
        files: Sequence[File] = (),
        *,
        tone: Tone = Tone.NOTICEABLE,
        kind: UpdateKind = UpdateKind.UPDATED,
        answer: str | None = None,
    ) -> Queued:
        """Queue an update to the messages of `thread`, oldest first. It keeps their buttons."""
        first, latest = thread[0], thread[-1]
        event = _event(body, files, latest.event.actions)
        event = replace(event, thread=first.event.id, update_kind=kind, replaces=latest.event.id)
        ids = (each.delivery.provider_id for each in reversed(thread))
        older = dict.fromkeys(each for each in ids if each and each != latest.delivery.provider_id)
        earlier = Earlier(
            first.delivery,
            first.message.title,
            latest.delivery,
            tone,
            replaces=kind is not UpdateKind.PARTLY_RESOLVED,
            has_new_files=not set(files) <= set(latest.event.attachments),
            older_provider_ids=tuple(older) if kind is UpdateKind.CLOSED else (),
        )
        return self._queue(event, answer, earlier)

    async def attempt(self, queued: Queued) -> Outcome:
        """Make one attempt, which goes on from the last, and return how it ended."""
        delivery, update = queued.delivery, queued.message.update

        def record(outcome: Outcome) -> None:
            queued.outcomes.append(outcome)
            delivery.progress = outcome.progress or delivery.progress
            if outcome.may_have_arrived:
                kept = update.provider_id if update and update.replaces else None
                delivery.provider_id = outcome.provider_id or kept or delivery.provider_id

        message = self._format.fit(replace(queued.message, progress=delivery.progress))
        return await deliver(self.channel, queued.reads.watch(message), self._address, record)

    async def send(self, queued: Queued) -> Queued:
        """Make an attempt that has to succeed."""
        expect(await self.attempt(queued), OutcomeKind.SENT)
        return queued

    def _queue(self, event: Event, answer: str | None, earlier: Earlier | None = None) -> Queued:
        question = Question(event.id, DEFAULT_TENANT)
        if answer:
            question = question._replace(state=QuestionState.ANSWERED, answer=answer)
        data = RenderData(Tenant(DEFAULT_TENANT), {}, {}, questions={event.id: question})
        files = StoredFiles(FileReader(self._read, asyncio.get_running_loop()))
        content = Content([event], None, data, earlier, event.created_at, files)
        server = ServerSettings.model_validate(
            {"public_url": _PUBLIC_URL} if self.has_public_url else {}
        )
        renderer = Renderer(Catalog({}, DEFAULT_LAYOUT), server, _IDENTITY)
        delivery = Delivery(event.id, DEFAULT_TENANT, event.id, self.channel.context.id)
        message = renderer.message(delivery, content, self._format)
        return Queued(delivery, event, message, self._contents)

    async def _read(self, file: File) -> AsyncIterator[bytes]:
        for start in range(0, file.size, CHUNK_BYTES):
            yield self._contents[file][start : start + CHUNK_BYTES]
            if file in self.unreadable:
                raise FileMissing(f"the content of attachment {file.id} cannot be read")


def _event(body: str, files: Sequence[File], actions: Sequence[Action]) -> Event:
    number = next(_ids)
    return Event(
        id=number,
        created_at=time.time(),
        title=_TITLE,
        body=body,
        attachments=tuple(files),
        actions=tuple(actions),
        question=number if answer_ids(actions) else None,
    )
