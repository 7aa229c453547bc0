"""Polls Telegram for connect codes, button presses and the bot's chats."""

import asyncio
import hashlib
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any, cast

from telegram import Chat, Update
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from daemon.channels import ChannelContext, FoundAddress
from daemon.channels.telegram.api import ApiError, BotApi, NoResponse
from daemon.channels.telegram.chats import note_chat, readable
from daemon.channels.telegram.errors import explain
from daemon.channels.telegram.settings import TelegramSettings

_CODE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_START = re.compile(r"/start(?:@\w+)?\s+(.+)", re.DOTALL)
_EXPIRED_LINK = "This link has expired or was already used. Please ask for a new one."
_EXPIRED_BUTTON = "This button no longer works."
_FAILED_PRESS = "That did not work. Please try again."
# Telegram remembers this list from whoever polled last, so every poll has to state it.
_WANTED = ["message", "channel_post", "my_chat_member", "callback_query"]
_POLL_SECONDS = 25
_LONGEST_PAUSE = 60.0
_IDLE_PAUSE = 0.25

Reply = Callable[[str, str, bool], Awaitable[None]]
"""Takes the chat, the text, and whether it matters more than the chat's rate."""


class Receiver:
    """Handles one bot's updates. Its offset, name and chats are stored for each token."""

    def __init__(
        self, api: BotApi, settings: TelegramSettings, context: ChannelContext, reply: Reply
    ) -> None:
        self._api = api
        self._settings = settings
        self._context = context
        self._reply = reply
        self._last_error: str | None = None
        # The state outlives a change of token, and one bot's offset would skip another's updates.
        bot = f"{settings.api_url} {settings.token.get_secret_value()}"
        self._prefix = hashlib.sha256(bot.encode()).hexdigest()[:16]

    async def connect_url(self, code: str) -> str:
        if not _CODE.fullmatch(code):
            raise ValueError("a Telegram link carries 1 to 64 letters, digits, _ and -")
        if not (name := await self._load("username")):
            try:
                name = await self._api.username()
            except (ApiError, NoResponse) as failure:
                raise RuntimeError(f"cannot learn the bot's name: {explain(failure)}") from None
            await self._save("username", name)
        return f"{self._settings.link_url}/{name}?start={code}"

    async def discover(self) -> list[FoundAddress]:
        """Return the bot's chats and topics, newest first."""
        chats = await (self._remembered_chats() if self._settings.receive else self._peek())
        if self._last_error and not chats:
            raise RuntimeError(f"cannot list the bot's chats: {self._last_error}")
        return [FoundAddress(*chat) for chat in reversed(chats.items())]

    async def forget(self, address: str) -> None:
        """Take a private chat off the list. A group, whose id is negative, is not one person's."""
        chats = await self._remembered_chats()
        if address in chats and not address.startswith("-"):
            del chats[address]
            await self._save("chats", chats)

    async def run(self) -> None:
        """Poll until cancelled, backing off while Telegram fails."""
        backoff = wait_exponential(self._settings.retry.first, max=_LONGEST_PAUSE)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type((ApiError, NoResponse)),
            wait=lambda state: max(backoff(state), _retry_after(state)),
            before_sleep=self._log_failure,
        )
        while True:
            await retrying(self._poll)
            self._last_error = None

    def _log_failure(self, state: RetryCallState) -> None:
        if (error := explain(_failure(state))) != self._last_error:
            self._context.log.warning("cannot receive from Telegram", cause=error)
        self._last_error = error

    async def _poll(self) -> None:
        updates = await self._api.updates(
            offset=await self._load("offset") or 0, timeout=_POLL_SECONDS, allowed_updates=_WANTED
        )
        if not updates:
            await asyncio.sleep(_IDLE_PAUSE)  # a server that does not hold polls must not spin us
            return
        for press in filter(None, (update.get("callback_query") for update in updates)):
            await self._answer_press(press)
        chats = await self._remembered_chats()
        for update in readable(updates):
            note_chat(chats, update)
            if await self._answer_start(update):
                # At once: after a crash, a code that was used would be refused the second time.
                await self._save("chats", chats)
                await self._save("offset", update.update_id + 1)
        await self._save("chats", chats)
        await self._save("offset", updates[-1]["update_id"] + 1)

    async def _answer_press(self, press: dict[str, Any]) -> None:
        """Act on it, and reply even if that fails: until then the button spins."""
        answer = _FAILED_PRESS
        code, presser = press.get("data", ""), str(press.get("from", {}).get("id"))
        try:
            answer = (
                await self._context.answer(code, presser)
                or await self._context.acknowledge(code)
                or _EXPIRED_BUTTON
            )
        finally:
            try:
                await self._api.answer_press(press["id"], answer)
            except (ApiError, NoResponse) as failure:
                self._context.log.warning("cannot answer a Telegram button", cause=failure.message)

    async def _answer_start(self, update: Update) -> bool:
        message = update.message
        # A code pasted in a group must not send one person's notifications to all its members.
        if not message or message.chat.type != Chat.PRIVATE:
            return False
        if not (command := _START.fullmatch((message.text or "").strip())):
            return False
        code, chat = command[1], str(message.chat.id)
        confirmation = await self._context.connect(code, chat) if _CODE.fullmatch(code) else None
        await self._reply(chat, confirmation or _EXPIRED_LINK, confirmation is not None)
        return True

    async def _peek(self) -> dict[str, str]:
        # No offset and no list of kinds: either would change what the bot's own program gets.
        try:
            updates = await self._api.updates(timeout=0)
        except (ApiError, NoResponse) as failure:
            raise RuntimeError(f"cannot list the bot's chats: {explain(failure)}") from None
        chats: dict[str, str] = {}
        for update in readable(updates):
            note_chat(chats, update)
        return chats

    async def _remembered_chats(self) -> dict[str, str]:
        return await self._load("chats") or {}

    async def _load(self, key: str) -> Any:
        return json.loads(await self._context.state.get(f"{self._prefix}.{key}") or "null")

    async def _save(self, key: str, value: object) -> None:
        await self._context.state.set(f"{self._prefix}.{key}", json.dumps(value))


def _failure(state: RetryCallState) -> ApiError | NoResponse:
    assert state.outcome
    return cast(ApiError | NoResponse, state.outcome.exception())


def _retry_after(state: RetryCallState) -> float:
    failure = _failure(state)
    return (failure.wait or 0) if isinstance(failure, ApiError) else 0
