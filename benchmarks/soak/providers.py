"""Runs the stand-in providers, and passes what they receive to the tracker."""

import asyncio
import itertools
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import patch

from aiohttp import web

from benchmarks.soak.mail_server import MailServer, read_mail
from benchmarks.soak.scenario import Json
from benchmarks.soak.tracker import Arrival, Tracker
from daemon.testing.faults import Fault
from daemon.testing.push import PushStandIn
from daemon.testing.telegram import TelegramStandIn

_NUMBER = re.compile(r"soak#(\d+)#")
_HALF_REPLIES = (b"", b"HTTP/1.1 2", b'HTTP/1.1 200 OK\r\nContent-Length: 90\r\n\r\n{"ok":tr')


class _Telegram(TelegramStandIn):
    """A Telegram stand-in that disconnects before its reply, in the head, or in the body."""

    def __init__(self, token: str) -> None:
        super().__init__(token)
        self._half_replies = itertools.cycle(_HALF_REPLIES)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        await request.read()
        if self.fault is Fault.CUT and request.transport:
            request.transport.write(next(self._half_replies))
        return await super().handle(request)


class Providers:
    def __init__(self) -> None:
        self.clock_offset = 0.0
        """About how far the nodes' clocks are ahead. The push service checks a token's expiry."""
        self.tracker = Tracker()
        """That of the current part."""
        self._mail, self._push = MailServer(), PushStandIn()
        self._bots = {"tg": _Telegram("1:tg"), "pager": _Telegram("2:pager")}
        self._subscribers: dict[str, int] = {}
        self.by_channel: dict[str, MailServer | PushStandIn | TelegramStandIn] = {
            "mail": self._mail,
            "push": self._push,
            **self._bots,
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        clock = SimpleNamespace(time=lambda: time.time() + self.clock_offset)
        with patch("daemon.testing.push.time", clock):
            async with self._mail, self._push, self._bots["tg"], self._bots["pager"]:
                yield

    async def keep_collecting(self) -> None:
        while True:
            self.collect()
            await asyncio.sleep(0.05)

    def subscribe(self, person: int) -> Json:
        subscription = self._push.subscribe()
        self._subscribers[subscription["endpoint"]] = person
        return subscription

    def set_fault(self, channel: str, fault: Fault | None) -> None:
        self.collect()  # First, so that each arrival is recorded under the fault that it met.
        self.by_channel[channel].fault = fault

    def collect(self) -> None:
        # Mail comes last, as a fallback follows its original.
        for channel, person, text, message_id, files in self._received():
            numbers = tuple(dict.fromkeys(map(int, _NUMBER.findall(text))))
            was_disconnected = self.by_channel[channel].fault is Fault.CUT
            arrival = Arrival(channel, person, numbers, message_id, was_disconnected, files)
            self.tracker.record(arrival)
        for stand_in in self.by_channel.values():
            stand_in.received.clear()
        for bot in self._bots.values():
            bot.calls.clear()

    def _received(self) -> Iterator[tuple[str, int, str, str, tuple[str, ...]]]:
        for channel, bot in self._bots.items():
            for chat in bot.received:
                yield channel, int(chat.chat_id), chat.text, "", ()
        for push in self._push.received:
            text = f"{push.payload['title']} {push.payload['body']}"
            yield "push", self._subscribers[push.endpoint], text, push.payload["tag"], ()
        for recipient, raw in self._mail.received:
            yield "mail", int(recipient.partition("@")[0]), *read_mail(raw)
