"""Parses a Telegram address: a chat, and perhaps one of its topics."""

import re
from typing import NamedTuple, Self

_ADDRESS = re.compile(r"(-?[1-9]\d{0,17}|@[a-z]\w{3,31})(?::([1-9]\d{0,8}))?", re.ASCII)
# Links call a forum's General topic 1, but the Bot API reaches it only when no topic is named.
_GENERAL_TOPIC = 1


class Address(NamedTuple):
    chat: str
    topic: int | None = None

    @classmethod
    def parse(cls, written: str) -> Self:
        if not (match := _ADDRESS.fullmatch(written.strip().lower())):
            # The value is not quoted: a token pasted in the wrong place would end up here.
            raise ValueError(
                'a Telegram address is a chat\'s id ("1001", "-1001234"), CHAT:TOPIC '
                '("-1001234:7") or "@channelname"; `tidings channels discover` lists them'
            )
        topic = int(match[2] or _GENERAL_TOPIC)
        return cls(match[1], None if topic == _GENERAL_TOPIC else topic)

    def __str__(self) -> str:
        return f"{self.chat}:{self.topic}" if self.topic else self.chat


def is_group(chat: str) -> bool:
    """Return whether `chat` is a group or a channel. People have positive ids."""
    return chat.startswith(("-", "@"))
