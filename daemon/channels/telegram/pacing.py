"""Keeps each chat within its rates.

The queue does the waiting, an address at a time. But the topics of a chat are separate addresses,
and an unordered channel sends to one address several times at once, so the count is kept here.
Where the queue's wait is not enough, it is kept in the channel's state, which other daemons on the
database share and which outlasts a reload.

A pause that Telegram asks for is not kept here: the queue holds it, where a reset can clear it.
"""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field

import anyio

from daemon.channels import ChannelState, RateLimit, Unavailable
from daemon.channels.telegram.address import is_group
from daemon.channels.telegram.settings import TelegramSettings

# More than a bot can reach in a minute. Forgetting a chat early costs one 429 at worst.
MOST_CHATS = 4096
# The queue's clock and timers round differently: a send that comes on time must not be early.
_ON_TIME = 0.005
_STORE_TIMEOUT = 1.0


class RateLimited(Exception):
    """The chat's rate allows no message for another `wait` seconds."""

    def __init__(self, wait: float) -> None:
        self.wait = wait


@dataclass(slots=True)
class _Chat:
    sent_at: list[float] = field(default_factory=list)
    in_flight: list[float] = field(default_factory=list)
    """When each running request began."""

    def expire(self, now: float, window: float, timeout: float) -> None:
        """Forget old sends, and move future ones to now, in case the clock was set back."""
        self.sent_at = [min(at, now) for at in self.sent_at if at >= now - window]
        # One that is older than the timeout was left by a daemon that died.
        self.in_flight = [min(at, now) for at in self.in_flight if at > now - timeout]

    def wait(self, rates: tuple[RateLimit, ...], now: float) -> float:
        ready_at = now
        for rate in rates:
            free = rate.messages - len(self.in_flight)
            if free <= len(self.sent_at):
                oldest = self.sent_at[-free] if free > 0 else now
                ready_at = max(ready_at, oldest + rate.seconds)
        return ready_at - now


class Pacer:
    """Limits each chat to `chat_rate` and `group_rate`, over a sliding window."""

    def __init__(self, settings: TelegramSettings, state: ChannelState) -> None:
        self.clock: Callable[[], float] = time.time
        self._settings = settings
        self._state = state
        self._chats: dict[str, _Chat] = {}

    async def begin(self, chat_id: str, *, even_if_early: bool = False) -> None:
        """Reserve one request, or raise `RateLimited`."""

        def reserve(chat: _Chat, now: float) -> float:
            wait = chat.wait(self._rates(chat_id), now)
            if wait > _ON_TIME and not even_if_early:
                return wait
            chat.in_flight.append(now)
            return 0.0

        try:
            wait = await self._change(chat_id, reserve)
        except Unavailable:
            wait = _STORE_TIMEOUT
        if wait:
            raise RateLimited(wait)

    async def end(self, chat_id: str, *, arrived: bool) -> float:
        """End a request, and return the seconds until the chat may get its next message."""

        def count(chat: _Chat, now: float) -> float:
            del chat.in_flight[-1:]
            if arrived:  # It counts from its answer, as it may have been slow to get there.
                chat.sent_at.append(now)
            return chat.wait(self._rates(chat_id), now)

        # A message that has been sent must not fail, and so be sent again, for want of a count.
        with anyio.move_on_after(_STORE_TIMEOUT, shield=True), suppress(Unavailable):
            return await self._change(chat_id, count)
        return 0.0

    async def _change(self, chat_id: str, change: Callable[[_Chat, float], float]) -> float:
        def apply(chat: _Chat) -> float:
            now, window = self.clock(), max(rate.seconds for rate in self._rates(chat_id))
            chat.expire(now, window, self._settings.timeout)
            return change(chat, now)

        if not self._is_shared(chat_id):
            return apply(self._own_chat(chat_id))
        result = 0.0

        def apply_to_stored(stored: str | None) -> str:
            nonlocal result
            values = json.loads(stored or "{}")
            chat = _Chat(values.get("sent_at", []), values.get("in_flight", []))
            result = apply(chat)
            return json.dumps(asdict(chat))

        key = f"pace.{hashlib.sha256(chat_id.encode()).hexdigest()[:16]}"
        await self._state.update(key, apply_to_stored)
        return result

    def _is_shared(self, chat_id: str) -> bool:
        """Return whether the count must be stored. Most chats need only the queue's wait."""
        rate = self._settings.chat_rate
        return is_group(chat_id) or (rate.messages > 1 and rate.seconds > 1)

    def _rates(self, chat_id: str) -> tuple[RateLimit, ...]:
        chat_rate, group_rate = self._settings.chat_rate, self._settings.group_rate
        return (chat_rate, group_rate) if is_group(chat_id) else (chat_rate,)

    def _own_chat(self, chat_id: str) -> _Chat:
        # Inserting it anew keeps the chats in the order of their last use.
        chat = self._chats.pop(chat_id, _Chat())
        self._chats[chat_id] = chat
        if len(self._chats) > MOST_CHATS:
            del self._chats[next(iter(self._chats))]
        return chat
