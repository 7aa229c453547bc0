"""Asks for a Telegram bot's token, and finds the chat that writes to the bot."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TypeVar

import anyio

from daemon.channels import ChannelContext, FoundAddress, redact
from daemon.channels.telegram import TelegramChannel
from daemon.channels.telegram.address import Address
from daemon.channels.telegram.api import ApiError, BotApi, NoResponse
from daemon.channels.telegram.errors import explain
from daemon.channels.telegram.settings import TelegramSettings
from daemon.cli.init.answers import ChannelAnswers, SecretAnswer
from daemon.cli.init.prompts import SKIP, Skipped, confirm, is_valid, line_within, require
from daemon.cli.output import say

T = TypeVar("T")

_ID = "tg"
_POLL_SECONDS = 1.0


def ask_for_telegram(api_url: str | None) -> Iterator[ChannelAnswers]:
    """Yield answers to try, asking for the chat again each time. Raises `Skipped`."""
    table: dict[str, str | int] = {"type": "telegram"}
    if api_url:
        table["api_url"] = api_url
    say("In Telegram, send /newbot to @BotFather, who answers with a token.")
    settings, bot = _ask_for_bot(table)
    secret = SecretAnswer("token", "telegram-token", settings.token.get_secret_value())
    while True:
        say(f"Open {settings.link_url}/{bot} and press Start, or write to the bot.")
        yield ChannelAnswers(_ID, table, str(Address.parse(_wait_for_chat(settings))), secret)


def _ask_for_bot(table: dict[str, str | int]) -> tuple[TelegramSettings, str]:
    """Return settings with a token that works, and the bot's name."""
    while True:
        token = require("Bot token", check=_check_token, is_secret=True)
        settings = TelegramSettings.model_validate(table | {"token": token})
        try:
            return settings, _call(settings, _bot_name)
        except (ApiError, NoResponse) as failure:
            say(f"  That did not work: {redact(explain(failure))}", "red")


def _check_token(token: str) -> None:
    TelegramSettings.model_validate({"token": token})


def _wait_for_chat(settings: TelegramSettings) -> str:
    """Return the chat that writes to the bot and is confirmed, or the id that is typed."""
    say("Waiting for your message. You can also type a chat's id, or press Enter to skip.")
    declined = set()
    while True:
        try:
            chats = _call(settings, _chats)
        except RuntimeError as failure:
            say(f"  That did not work: {redact(str(failure))}", "red")
            return require("The chat's id", check=Address.parse)
        for chat in (each for each in chats if each.address not in declined):
            # Anyone can write to a bot.
            if confirm(f"Send to the {chat.description}, id {chat.address}?"):
                return chat.address
            declined.add(chat.address)
            say("Waiting for another chat.")
        typed = line_within(_POLL_SECONDS)
        if typed in ("", SKIP):
            raise Skipped
        if typed and is_valid(typed, Address.parse):
            return typed


async def _bot_name(settings: TelegramSettings, context: ChannelContext) -> str:
    return await BotApi(settings, context).username()


async def _chats(settings: TelegramSettings, context: ChannelContext) -> Sequence[FoundAddress]:
    return await TelegramChannel(settings, context).discover()


def _call(
    settings: TelegramSettings, work: Callable[[TelegramSettings, ChannelContext], Awaitable[T]]
) -> T:
    async def call_and_close() -> T:
        context = ChannelContext(_ID)
        try:
            return await work(settings, context)
        finally:
            await context.close()

    return anyio.run(call_and_close)
