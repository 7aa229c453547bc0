"""A stand-in for the Telegram Bot API. It shares no code with the channel that it tests."""

import asyncio
import math
import re
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, replace

from aiohttp import web

from daemon.testing.faults import Fault
from daemon.testing.http_server import HttpStandIn
from daemon.testing.telegram_checks import (
    ApiError,
    Json,
    bad_request,
    read_buttons,
    read_field,
    read_words,
    too_many_requests,
    utf16_slice,
)
from daemon.testing.telegram_files import FileStore, ReceivedFile, read_fields

_WEBHOOK = (
    "Conflict: can't use getUpdates method while webhook is active; "
    "use deleteWebhook to delete the webhook first"
)
_OTHER_POLLER = (
    "Conflict: terminated by other getUpdates request; "
    "make sure that only one bot instance is running"
)


@dataclass(frozen=True, slots=True)
class ReceivedTelegram:
    """A message as its readers see it: cleaned and trimmed, with the entities moved to match."""

    chat_id: str
    thread_id: int | None
    text: str
    entities: list[Json]
    silent: bool
    previews_links: bool
    at: float
    buttons: list[Json]
    reply_to: int | None = None
    edits: int = 0
    """How often it has been edited. It shows the latest text."""
    file: ReceivedFile | None = None
    """`text` is then its caption."""

    def words(self, entity: Json) -> str:
        """Return the text that `entity` covers."""
        return utf16_slice(self.text, entity["offset"], entity["offset"] + entity["length"])


class TelegramStandIn(HttpStandIn):
    """A Bot API server. Every well-formed chat id exists until it is blocked or migrated."""

    def __init__(self, token: str = "123456:stand-in", *, flood_limits: bool = False) -> None:
        super().__init__()
        self.token = token
        self.username = "stand_in_bot"
        self.flood_limits = flood_limits
        self.fault: Fault | None = None
        self.has_webhook = False
        self.received: list[ReceivedTelegram] = []
        self.calls: list[tuple[str, Json]] = []
        """The method and fields of every request, refused ones too."""
        self.updates: list[Json] = []
        """Those that no poll has confirmed yet."""
        self.answers: dict[str, str | None] = {}
        """By the id of each press: what the bot answered, or `None` while the button spins."""
        self.files = FileStore()
        self._scripted: deque[web.Response] = deque()
        self._blocked: dict[str, tuple[int, str]] = {}
        self._migrated: dict[str, int] = {}
        self._arrivals: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=30))
        self._last_update_id = 100
        self._poll_ended = asyncio.Event()
        self._changed = asyncio.Condition()

    @property
    def settings(self) -> Json:
        """The config table of a channel that sends here; unthrottled without `flood_limits`."""
        table = {"type": "telegram", "token": self.token, "api_url": self.url}
        unpaced = dict.fromkeys(["rate", "chat_rate", "group_rate"], "10000/s")
        return table if self.flood_limits else table | unpaced

    def block(
        self,
        chat_id: int | str,
        description: str = "Forbidden: bot was blocked by the user",
        status: int = 403,
    ) -> None:
        self._blocked[str(chat_id)] = status, description

    def unblock(self, chat_id: int | str) -> None:
        del self._blocked[str(chat_id)]

    def migrate(self, chat_id: int | str, new_chat_id: int | str) -> None:
        self._migrated[str(chat_id)] = int(new_chat_id)

    def answer_next(self, status: int, description: str, **parameters: int) -> None:
        """Refuse one request the way Telegram does."""
        self._scripted.append(ApiError(status, description, **parameters).response)

    def answer_next_raw(self, status: int, body: str, headers: Json | None = None) -> None:
        """Answer one request the way something in front of Telegram might."""
        self._scripted.append(web.Response(status=status, text=body, headers=headers))

    def write(
        self, chat_id: int | str, text: str, *, name: str = "Ana", topic: Json | None = None
    ) -> None:
        """Write to the bot, or in a group called `name`. `topic` has `id` and `name`."""
        private = {"type": "private", "first_name": name}
        group = {"type": "supergroup", "title": name}
        chat = {"id": int(chat_id), **(private if int(chat_id) > 0 else group)}
        message: Json = {"message_id": 1, "date": int(time.time()), "chat": chat}
        if topic:
            opening = message | {"forum_topic_created": {"name": topic["name"], "icon_color": 0}}
            message |= {"is_topic_message": True, "message_thread_id": topic["id"]}
            message["reply_to_message"] = opening
        self.add_update(message=message | {"text": text})

    async def press(self, data: str, timeout: float = 10, *, by: int = 1001) -> str | None:
        """Press a button with this `callback_data` as the user `by`. Returns the bot's answer."""
        self.answers[press := str(len(self.answers) + 1)] = None
        person = {"id": by, "is_bot": False, "first_name": "Ana"}
        message = {"message_id": 1, "date": 0, "chat": {"id": 1001, "type": "private"}}
        query = {"id": press, "from": person, "chat_instance": "1", "message": message}
        self.add_update(callback_query=query | {"data": data})
        async with asyncio.timeout(timeout), self._changed:
            await self._changed.wait_for(lambda: self.answers[press] is not None)
        return self.answers[press]

    def add_update(self, **content: Json) -> None:
        self._last_update_id += 1
        self.updates.append({"update_id": self._last_update_id, **content})
        self._poll_ended.set()

    async def wait_for(self, *, messages: int = 0, calls: int = 0, timeout: float = 10) -> None:
        """Return once so many messages, and so many requests, have come in all."""
        async with asyncio.timeout(timeout), self._changed:
            await self._changed.wait_for(
                lambda: len(self.received) >= messages and len(self.calls) >= calls
            )

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        bot, _, method = request.path.rpartition("/")
        fields = {**request.query, **await read_fields(request)}
        self.calls.append((method, fields))
        await self._notify_waiters()
        if (fault := self.fault) is Fault.HANG:
            await asyncio.Event().wait()
        if self._scripted:
            return self._scripted.popleft()
        try:
            self._admit(bot, fault)
            response = web.json_response({"ok": True, "result": await self._call(method, fields)})
        except ApiError as refused:
            response = refused.response
        await self._notify_waiters()
        if fault is Fault.CUT and request.transport:
            request.transport.abort()
        return response

    async def _notify_waiters(self) -> None:
        async with self._changed:
            self._changed.notify_all()

    def _admit(self, bot: str, fault: Fault | None) -> None:
        if fault is Fault.FAIL:
            raise ApiError(503, "Service Unavailable")
        if not re.fullmatch(r"/bot\d+:[^/]+", bot):
            raise ApiError(404, "Not Found")
        if bot != f"/bot{self.token}":
            raise ApiError(401, "Unauthorized")
        if fault is Fault.THROTTLE:
            raise too_many_requests(1)

    async def _call(self, method: str, fields: Json) -> object:
        match method.lower():
            case "sendmessage":
                return self._send_message(fields)
            case "sendphoto" | "senddocument":
                return self._send_message(fields, method.lower().removeprefix("send"))
            case "editmessagetext" | "editmessagecaption" | "editmessagereplymarkup":
                return self._edit_message(fields, method.lower().removeprefix("editmessage"))
            case "getupdates":
                return await self._get_updates(fields)
            case "answercallbackquery":
                return self._answer_press(fields)
            case "getme":
                return {"id": 1, "is_bot": True, "first_name": "Bot", "username": self.username}
        raise ApiError(404, "Not Found")

    def _send_message(self, fields: Json, kind: str = "") -> Json:
        chat = str(fields.get("chat_id", ""))
        if not re.fullmatch(r"-?[1-9][0-9]*|@\w{4,32}", chat):
            raise bad_request("chat not found" if chat else "chat_id is empty")
        if chat in self._blocked:
            raise ApiError(*self._blocked[chat])
        if new := self._migrated.get(chat):
            raise bad_request(
                "group chat was upgraded to a supergroup chat", migrate_to_chat_id=new
            )
        if (thread := read_field(fields, "message_thread_id", None)) == 1:
            raise bad_request("message thread not found")
        if fields.get("parse_mode"):
            raise bad_request("can't parse entities: the stand-in knows no parse mode")
        text, entities = read_words(fields, is_caption=bool(kind))
        silent = read_field(fields, "disable_notification", False)
        previews = not read_field(fields, "link_preview_options", {}).get("is_disabled")
        buttons = read_buttons(read_field(fields, "reply_markup", {}))
        reply_to = read_field(fields, "reply_parameters", {}).get("message_id")
        file = self.files.take(kind, fields.get(kind)) if kind else None
        at = self._count_arrival(chat)
        message = ReceivedTelegram(chat, thread, text, entities, silent, previews, at, buttons)
        self.received.append(replace(message, reply_to=reply_to, file=file))
        number = -1001 if chat.startswith("@") else int(chat)
        where = {"id": number, "type": "private" if number > 0 else "supergroup"}
        sent = {"message_id": len(self.received), "date": int(time.time()), "chat": where}
        return sent | (file.described if file else {})

    def _edit_message(self, fields: Json, what: str) -> Json:
        chat, number = str(fields.get("chat_id", "")), read_field(fields, "message_id", 0)
        if chat in self._blocked:
            raise ApiError(*self._blocked[chat])
        if not (0 < number <= len(self.received) and self.received[number - 1].chat_id == chat):
            raise bad_request("message to edit not found")
        old = self.received[number - 1]
        text, entities = old.text, old.entities
        if what == ("text" if old.file else "caption"):
            raise bad_request(f"there is no {what} in the message to edit")
        if what != "replymarkup":
            text, entities = read_words(fields, is_caption=what == "caption")
        buttons = read_buttons(read_field(fields, "reply_markup", {}))
        if (new := replace(old, text=text, entities=entities, buttons=buttons)) == old:
            raise bad_request("message is not modified")
        self._count_arrival(chat)
        self.received[number - 1] = replace(new, edits=old.edits + 1)
        return {
            "message_id": number,
            "date": int(time.time()),
            "chat": {"id": 1, "type": "private"},
        }

    def _answer_press(self, fields: Json) -> bool:
        press, text = str(fields.get("callback_query_id")), fields.get("text", "")
        if self.answers.get(press, "") is not None:
            raise bad_request(
                "query is too old and response timeout expired or query ID is invalid"
            )
        if len(text) > 200:
            raise bad_request("MESSAGE_TOO_LONG")
        self.answers[press] = text
        return True

    def _count_arrival(self, chat: str) -> float:
        now = time.monotonic()
        limits = [("bot", 30, 1), (chat, 1, 1)] + ([(chat, 20, 60)] if chat[0] in "-@" else [])
        for key, most, seconds in limits if self.flood_limits else ():
            earlier = self._arrivals[key]
            # The real limits are approximate, so a sender's timer may be a little early.
            if len(earlier) >= most and (early := earlier[-most] + seconds - now) > 0.05:
                raise too_many_requests(math.ceil(early))
        self._arrivals["bot"].append(now)
        self._arrivals[chat].append(now)
        return now

    async def _get_updates(self, fields: Json) -> list[Json]:
        if self.has_webhook:
            raise ApiError(409, _WEBHOOK)
        offset = read_field(fields, "offset", 0)
        self.updates = [update for update in self.updates if update["update_id"] >= offset]
        self._poll_ended.set()
        ended = self._poll_ended = asyncio.Event()
        if not self.updates:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), min(read_field(fields, "timeout", 0), 50))
        if ended is not self._poll_ended:
            raise ApiError(409, _OTHER_POLLER)
        return self.updates[: min(read_field(fields, "limit", 100), 100)]
