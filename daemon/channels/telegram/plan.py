"""Decides which Telegram messages a message becomes: texts, files, a caption and a keyboard."""

import hashlib
import json
from dataclasses import replace
from typing import NamedTuple

from daemon.channels import Attachment, Body, Button, Message
from daemon.channels.telegram.links import is_linkable
from daemon.channels.telegram.parts import lay_out
from daemon.channels.telegram.settings import TelegramSettings
from daemon.channels.telegram.text import units

CAPTION_UNITS = 1024
_LARGEST_DOCUMENT = 50 * 10**6
# A caption cannot be split later, when it is to say who answered.
_ROOM_FOR_AN_ANSWER = 200


class Key(NamedTuple):
    """A button under a message. It opens a URL, or comes back to the bot as its code."""

    label: str
    url: str | None = None
    code: str | None = None


class Plan(NamedTuple):
    """The text goes first, so that no file holds it up."""

    texts: list[Body]
    keys: list[Key]
    """They go under the last text."""
    files: tuple[Attachment, ...]
    has_caption: bool
    """The one text goes as the first file's caption."""
    digest: str
    """Of the words, without the links that expire and the buttons that an answer removes."""


def plan_of(message: Message, settings: TelegramSettings) -> Plan:
    keys, as_text = _keys_of(message, receives=settings.receive)
    # A bot that receives gets its button's presses, and so needs no link to the page.
    acknowledgement = None if settings.receive else message.acknowledgement
    text = replace(message, link=message.own_link, acknowledgement=acknowledgement, buttons=as_text)
    unfit = [each for each in message.attachments if not 0 < each.size <= _LARGEST_DOCUMENT]
    text = text.with_links_to(unfit)
    words = texts = lay_out(text, settings.max_parts)
    if message.page or message.attachments:
        bare = replace(message, acknowledgement=None, buttons=(), question_status="")
        words = lay_out(bare, settings.max_parts)
    room = CAPTION_UNITS - _ROOM_FOR_AN_ANSWER * any(each.answer for each in message.buttons)
    has_caption = bool(text.attachments) and len(texts) == 1 and units(texts[0].text) <= room
    digest = hashlib.sha256(json.dumps([part.text for part in words]).encode()).hexdigest()[:16]
    return Plan(texts, keys, text.attachments, has_caption, digest)


def _keys_of(message: Message, *, receives: bool) -> tuple[list[Key], tuple[Button, ...]]:
    """Return the keyboard, and the buttons that Telegram would refuse in it."""
    keys, others = [], []
    for button in message.buttons:
        if receives and button.code:
            keys.append(Key(button.label, code=button.code))
        elif button.url and is_linkable(button.url):
            keys.append(Key(button.label, button.url))
        else:
            others.append(button)
    if receives and message.acknowledgement:
        keys.append(Key(message.acknowledgement.label, code=message.acknowledgement.code))
    return keys, tuple(others)


class Progress(NamedTuple):
    """What goes next: a text or, once all of those have gone, a file."""

    text: int = 0
    file: int = 0
    provider_id: str | None = None
    """Of the last text. It is set once that has gone."""

    def mark(self, plan: Plan) -> str:
        if self.provider_id is None:
            return f"{self.text}:{plan.digest}"
        return f"file:{self.file}:{self.provider_id}"

    @classmethod
    def of(cls, mark: str | None, plan: Plan) -> "Progress":
        match (mark or "").split(":", 2):
            case ["file", number, provider_id] if plan.files:
                return cls(len(plan.texts), min(int(number), len(plan.files) - 1), provider_id)
            # The text is rendered anew for each attempt. If it has changed, it starts again.
            case [number, plan.digest]:
                return cls(min(int(number), len(plan.texts) - 1))
        return cls()
