"""Signed, expiring links to an event's files."""

from typing import NamedTuple
from urllib.parse import quote

from daemon.catalog.languages import Words
from daemon.catalog.signing import Purpose, Signer
from daemon.model.attachment import Button
from daemon.model.event import Event
from daemon.model.text import format_size

FILES_PATH = "/app/files"
_LONGEST_ROUNDING = 3600.0
# The name is only for programs that save a URL under its last part.
_LONGEST_NAME = 60


class FileCode(NamedTuple):
    event_id: int
    number: int
    """The file's place among the event's, from 0."""
    expires_at: int


class FileLinks:
    def __init__(self, signer: Signer, lifetime: float) -> None:
        self._signer = signer
        self._lifetime = lifetime

    def expiry(self, now: float) -> int:
        """Return when a link made now expires, rounded down so that a browser's cache works."""
        step = min(self._lifetime / 10, _LONGEST_ROUNDING)
        return int((now + self._lifetime) // step * step) + 1

    def path(self, event: Event, number: int, expires_at: int) -> str:
        code = self._signer.sign(Purpose.FILE, str(event.id), str(number), str(expires_at))
        name = quote(event.attachments[number].name, safe="")
        return f"{FILES_PATH}/{code}/{name if len(name) <= _LONGEST_NAME else 'file'}"

    def paths(self, event: Event, now: float) -> list[str]:
        return [self.path(event, n, self.expiry(now)) for n in range(len(event.attachments))]

    def links(self, event: Event, now: float, base_url: str | None, words: Words) -> list[Button]:
        """Return what stands in for each of the event's files."""
        links = []
        for file, path in zip(event.attachments, self.paths(event, now), strict=True):
            label = f"{file.name}, {format_size(file.size)}"
            if base_url is None:
                links.append(Button(words.say("file_left_out", file=label), None))
            else:
                links.append(Button(label, base_url + path))
        return links

    def verify(self, code: str) -> FileCode | None:
        fields = self._signer.verify(Purpose.FILE, code)
        return FileCode(*map(int, fields)) if fields else None
