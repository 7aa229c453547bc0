"""Sends a file in the first form that Telegram takes, and uploads it once for all chats."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple
from weakref import WeakValueDictionary

from daemon.channels import Attachment, Outcome, OutcomeKind

_LARGEST_PHOTO = 10 * 10**6
_MOST_REMEMBERED = 1000
# Not a GIF, which as a photo would stand still.
_PHOTOS = ("image/jpeg", "image/png", "image/webp")
_ABOUT_THE_FILE = re.compile(
    r"HTTP 413\b|HTTP 400 .*(to send (photos|documents)|CHAT_SEND_(PHOTOS|DOCS|MEDIA)_FORBIDDEN)"
)

Kind = Literal["photo", "document"]


class Media(NamedTuple):
    attachment: Attachment
    kind: Kind
    file_id: str | None = None
    """Telegram's, from an earlier upload."""


Send = Callable[[Media], Awaitable[Outcome]]


class Uploads:
    """One bot's. They are kept in memory only, so that nothing of an erased file is stored."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], tuple[Kind, str]] = {}
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def remember(self, media: Media, file_id: str) -> None:
        self._known[_key(media.attachment)] = media.kind, file_id
        if len(self._known) > _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]

    async def send(self, attachment: Attachment, send: Send) -> Outcome | None:
        """Return the outcome, or `None` if Telegram takes the file in no form."""
        key, refused = _key(attachment), None
        while True:
            async with self._locks.setdefault(key, asyncio.Lock()):
                if (known := self._known.get(key)) in (None, refused):
                    return await _upload(attachment, send)
            assert known
            outcome = await send(Media(attachment, *known))
            if not _is_about_the_file(outcome):
                return outcome
            if refused:
                return None
            refused = known


async def _upload(attachment: Attachment, send: Send) -> Outcome | None:
    kinds: list[Kind] = ["document"]
    if attachment.file.image_type in _PHOTOS and attachment.size <= _LARGEST_PHOTO:
        kinds.insert(0, "photo")  # It has limits on a photo's sides, too.
    for kind in kinds:
        if not _is_about_the_file(outcome := await send(Media(attachment, kind))):
            return outcome
    return None


def _key(attachment: Attachment) -> tuple[str, str]:
    return attachment.file.id, attachment.name  # A document keeps the name that it came with.


def _is_about_the_file(outcome: Outcome) -> bool:
    is_unexplained = outcome.kind is OutcomeKind.REJECTED and not outcome.hint
    return is_unexplained or bool(_ABOUT_THE_FILE.match(outcome.detail))
