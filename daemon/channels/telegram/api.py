"""Calls the Bot API with python-telegram-bot, through the channel's own HTTP client."""

import json
import math
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

import anyio
import httpx
from pydantic import BaseModel, Field, JsonValue, ValidationError
from telegram import (
    Bot,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    ReplyParameters,
    TelegramObject,
)
from telegram.error import TelegramError
from telegram.request import BaseRequest, RequestData

from daemon.channels import (
    Body,
    ChannelContext,
    cut_middle,
    describe_error,
    describe_response,
    is_cut,
    redact,
    remember_secret,
    retry_after,
    upload_seconds,
)
from daemon.channels.telegram.address import Address
from daemon.channels.telegram.files import Media
from daemon.channels.telegram.parts import entities_of
from daemon.channels.telegram.plan import Key
from daemon.channels.telegram.settings import TelegramSettings

_QUOTED_CHARACTERS = 300
_LONGEST_ANSWER = 200
_CHARACTERS_A_ROW = 30  # on a phone
# A hundred long messages must fit, or the same ones would be fetched for ever.
_FOR_UPDATES = {"largest_answer": 8 * 2**20, "answer_seconds": math.inf}
# Telegram would fetch the link to make a preview, and so use up a one-time link.
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)


class Part(NamedTuple):
    """One message, or one edit."""

    body: Body
    silent: bool = False
    keys: Sequence[Key] = ()
    reply_to: int | None = None
    media: Media | None = None
    """The body is then its caption."""
    edits: int | None = None
    edited: Literal["text", "caption", "keyboard"] = "text"


class _Parameters(BaseModel):
    retry_after: int | None = Field(None, ge=0, lt=2**31)
    migrate_to_chat_id: int | None = None


class _Answer(BaseModel):
    ok: bool
    result: JsonValue = None
    description: str = ""
    parameters: _Parameters = _Parameters()


class NoResponse(TelegramError):
    """The request failed or timed out before a response came."""

    def __init__(self, error: Exception) -> None:
        super().__init__(describe_error(error))
        self.error = error


class ApiError(TelegramError):
    """A response other than success.

    It is raised in place of the library's own exceptions, which lose the status, change the
    words, and take a proxy's 403 page for a person who has blocked the bot.
    """

    def __init__(self, response: httpx.Response, answer: _Answer | None) -> None:
        # A page may echo the path in any spelling. Telegram does not, and screening its words
        # for pieces of "/sendMessage" would garble them.
        words = " ".join(redact(answer.description).split()) if answer else ""
        words = cut_middle(words, _QUOTED_CHARACTERS)
        detail = f"HTTP {response.status_code} {words}" if words else describe_response(response)
        super().__init__(detail)
        parameters = answer.parameters if answer else _Parameters()
        self.status = response.status_code
        self.is_cut = is_cut(response)
        self.description = words
        """Telegram's own words; empty if something else answered."""
        self.wait = parameters.retry_after or retry_after(response)
        self.new_chat = parameters.migrate_to_chat_id


class BotApi:
    """One bot's API. Each call raises `ApiError` or `NoResponse` if it fails."""

    def __init__(self, settings: TelegramSettings, context: ChannelContext) -> None:
        token = quote(settings.token.get_secret_value(), safe=":")
        remember_secret(token)
        self._base_url = f"{settings.api_url}/bot{token}"
        self._timeout = settings.timeout
        self._context = context
        # The library never learns the token, which it would put in its log and its repr.
        # `initialize` is never called either: it would need the network.
        request = _Request(self)
        self._bot = Bot("withheld", request=request, get_updates_request=request)

    async def send(self, address: Address, part: Part) -> tuple[str | None, str | None]:
        """Return the ids of the message and its file, unless the answer was cut off."""
        reply = part.reply_to and ReplyParameters(part.reply_to, allow_sending_without_reply=True)
        options: dict[str, Any] = {
            "message_thread_id": address.topic,
            "disable_notification": part.silent or None,
            "reply_markup": _markup(part.keys),
            "reply_parameters": reply,
        }
        text, entities = part.body.text, entities_of(part.body) or None
        try:
            if part.media:
                options |= {"caption": text or None, "caption_entities": entities}
                return await self._send_file(address, part.media, options)
            sent = await self._bot.send_message(
                address.chat, text, entities=entities, link_preview_options=_NO_PREVIEW, **options
            )
        except ApiError as refusal:
            if refusal.status == httpx.codes.OK and refusal.is_cut:
                return None, None
            raise
        return str(sent.message_id), None

    async def _send_file(
        self, address: Address, media: Media, options: dict[str, Any]
    ) -> tuple[str, str | None]:
        """Send it without the library, which would hold the whole file in memory."""
        values = options | {"chat_id": address.chat, media.kind: media.file_id}
        if media.kind == "document":
            values["disable_content_type_detection"] = True
        fields = {
            name: value if isinstance(value, str) else json.dumps(value, default=_as_dict)
            for name, value in values.items()
            if value is not None
        }
        upload = None if media.file_id else media
        sent = await self.call(f"send{media.kind.title()}", fields, upload=upload)
        stored = (sent.get("photo") or [sent.get("document") or {}])[-1]
        return str(sent["message_id"]), stored.get("file_id")

    async def edit(self, address: Address, part: Part) -> None:
        """Replace a message's keyboard, and its text or caption."""
        text, entities = part.body.text, entities_of(part.body) or None
        which: dict[str, Any] = {
            "chat_id": address.chat,
            "message_id": part.edits,
            "reply_markup": _markup(part.keys),
        }
        try:
            match part.edited:
                case "text":
                    await self._bot.edit_message_text(
                        text, entities=entities, link_preview_options=_NO_PREVIEW, **which
                    )
                case "caption":
                    await self._bot.edit_message_caption(
                        caption=text, caption_entities=entities, **which
                    )
                case "keyboard":
                    await self._bot.edit_message_reply_markup(**which)
        except ApiError as refusal:
            is_cut = refusal.status == httpx.codes.OK and refusal.is_cut
            if not (is_cut or "message is not modified" in refusal.description):
                raise

    async def answer_press(self, press_id: str, text: str) -> None:
        await self._bot.answer_callback_query(press_id, cut_middle(text, _LONGEST_ANSWER))

    async def username(self) -> str:
        return (await self._bot.get_me()).username or ""

    async def updates(self, **parameters: Any) -> list[dict[str, Any]]:
        """Return the updates unparsed: the library drops a batch for one that it cannot read."""
        fields = {name: json.dumps(value) for name, value in parameters.items()}
        updates = await self.call("getUpdates", fields, poll_seconds=parameters.get("timeout", 0))
        return list(updates)

    async def call(
        self,
        method: str,
        fields: Mapping[str, str],
        poll_seconds: float = 0,
        upload: Media | None = None,
    ) -> Any:
        url, limits = f"{self._base_url}/{method}", _FOR_UPDATES if method == "getUpdates" else {}
        body = _streamed_form(fields, upload) if upload else {"data": fields}
        longer = upload_seconds([upload.attachment]) if upload else poll_seconds
        try:
            with anyio.fail_after(self._timeout + longer):
                response = await self._context.http.post(url, extensions=limits, **body)
        except Exception as error:  # the transport lets some of aiohttp's through
            raise NoResponse(error) from None
        try:
            answer = _Answer.model_validate_json(response.content)
        except ValidationError:
            raise ApiError(response, None) from None
        if not (response.is_success and answer.ok) or answer.result is None:
            raise ApiError(response, answer)
        return answer.result


def _markup(keys: Sequence[Key]) -> InlineKeyboardMarkup | None:
    buttons = [InlineKeyboardButton(key.label, key.url, key.code) for key in keys]
    if sum(len(key.label) for key in keys) > _CHARACTERS_A_ROW:
        return InlineKeyboardMarkup.from_column(buttons)
    return InlineKeyboardMarkup.from_row(buttons) if buttons else None


def _as_dict(value: TelegramObject) -> object:
    return value.to_dict()


def _streamed_form(fields: Mapping[str, str], media: Media) -> dict[str, Any]:
    """Return the headers and content of a multipart request that reads its file as it goes."""
    file, placeholder = media.attachment, secrets.token_hex().encode()
    files = {str(media.kind): (file.name, placeholder, file.content_type)}
    form = httpx.Request("POST", "http://form", data=fields, files=files)
    start, _, end = form.read().partition(placeholder)

    async def content() -> AsyncIterator[bytes]:
        yield start
        async for chunk in file.chunks():
            yield chunk
        yield end

    length = str(len(start) + file.size + len(end))
    headers = {"Content-Type": form.headers["Content-Type"], "Content-Length": length}
    return {"headers": headers, "content": content()}


class _Request(BaseRequest):
    """The library's HTTP transport, on the channel's client and timeout."""

    def __init__(self, api: BotApi) -> None:
        self._api = api

    @property
    def read_timeout(self) -> None:
        return None

    async def initialize(self) -> None:
        return

    async def shutdown(self) -> None:
        return

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *_: Any, **__: Any
    ) -> tuple[int, bytes]:
        fields = request_data.json_parameters if request_data else {}
        result = await self._api.call(url.rpartition("/")[2], fields)
        return 200, json.dumps({"result": result}).encode()
