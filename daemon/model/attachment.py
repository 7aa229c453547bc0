"""What a message carries besides its text: buttons, and files that a channel can read."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from daemon.model.file import File, FileMissing

_SLOWEST_UPLOAD = 100_000  # bytes a second


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    url: str | None
    """For an answer, a page that asks once more. `None` without a public address."""
    answer: str | None = None
    """The answer's id. `None` for a link."""
    code: str | None = None
    """An answer's, for `ChannelContext.answer`. ASCII, 64 characters at most."""

    @property
    def line(self) -> str:
        """The label and any URL, for where there are no buttons."""
        return f"{self.label}: {self.url}" if self.url else self.label


class FileReader(NamedTuple):
    chunks: Callable[[File], AsyncIterator[bytes]]
    loop: asyncio.AbstractEventLoop | None = None
    """The one that `chunks` must run on."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file to send. Reading it raises an exception if the store fails; let that through."""

    file: File
    link: Button
    """Stands in for the file. Without a public address it only says that the file was left out."""
    local_url: str
    """Its signed link or, without a public address, one that works on the daemon's machine."""
    reader: FileReader | None = field(default=None, repr=False, compare=False)

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def content_type(self) -> str:
        return self.file.content_type

    @property
    def size(self) -> int:
        return self.file.size

    @property
    def url(self) -> str | None:
        return self.link.url

    def chunks(self) -> AsyncIterator[bytes]:
        """Yield the content piece by piece, which takes little memory."""
        if self.reader is None:
            raise FileMissing("a preview has no content")
        return self.reader.chunks(self.file)

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks()])

    def read_blocking(self) -> bytes:
        """Return the content, for a `send` that is not `async` and so runs on a thread."""
        if self.reader and self.reader.loop:
            return asyncio.run_coroutine_threadsafe(self.read(), self.reader.loop).result()
        return asyncio.run(self.read())


def upload_seconds(attachments: Iterable[Attachment]) -> int:
    """Return how much longer than its channel's `timeout` a send with these may take."""
    return sum(each.size for each in attachments) // _SLOWEST_UPLOAD
