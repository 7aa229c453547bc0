"""Keeps each chat within its rates.

The queue does the waiting, an address at a time. But the topics of a chat are separate addresses,
and an unordered channel sends to one address several times at once, so the count is kept here.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from daemon.channels.telegram.address import is_group
from daemon.config.values import Pace

# More than a bot can reach in a minute. Forgetting a chat early costs one 429 at worst.
MOST_CHATS = 4096
# The queue's clock and timers round differently: a send that comes on time must not be early.
_ON_TIME = 0.005


@dataclass(slots=True)
class _Chat:
    sent_at: deque[float] = field(default_factory=deque)
    under_way: int = 0
    paused_until: float = 0.0


class Pacer:
    def __init__(self, chat_rate: Pace, group_rate: Pace) -> None:
        self.clock: Callable[[], float] = time.monotonic
        self._chat_rate = chat_rate
        self._group_rate = group_rate
        self._chats: dict[str, _Chat] = {}

    def wait(self, chat_id: str) -> float:
        """The seconds until the chat may get its next message."""
        chat, now = self._chat(chat_id), self.clock()
        ready_at = chat.paused_until
        for rate in self._rates(chat_id):
            places = rate.messages - chat.under_way
            if places <= len(chat.sent_at):
                oldest = chat.sent_at[-places] if places > 0 else now
                ready_at = max(ready_at, oldest + rate.seconds)
        return ready_at - now if ready_at > now else 0.0

    def is_early(self, chat_id: str) -> bool:
        return self.wait(chat_id) > _ON_TIME

    def begin(self, chat_id: str) -> None:
        self._chat(chat_id).under_way += 1

    def end(self, chat_id: str, *, arrived: bool) -> None:
        """A message counts from its answer, as the request may have been slow to get there."""
        chat, now = self._chat(chat_id), self.clock()
        chat.under_way = max(0, chat.under_way - 1)
        if arrived:
            chat.sent_at.append(now)
        horizon = now - max(rate.seconds for rate in self._rates(chat_id))
        while chat.sent_at and chat.sent_at[0] < horizon:
            chat.sent_at.popleft()

    def pause(self, chat_id: str, seconds: float) -> None:
        chat = self._chat(chat_id)
        chat.paused_until = max(chat.paused_until, self.clock() + seconds)

    def _rates(self, chat_id: str) -> tuple[Pace, ...]:
        return (self._chat_rate, self._group_rate) if is_group(chat_id) else (self._chat_rate,)

    def _chat(self, chat_id: str) -> _Chat:
        # Inserting it anew keeps the chats in the order of their last use.
        chat = self._chats.pop(chat_id, _Chat())
        self._chats[chat_id] = chat
        if len(self._chats) > MOST_CHATS:
            del self._chats[next(iter(self._chats))]
        return chat
