"""A channel plugin that does what a test tells it to, for tests of everything around a channel."""

import asyncio
import json
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from daemon.channels import Channel, ChannelSettings, Message, Outcome, Secret
from daemon.config.channel import DeviceChannelSettings

FAULT = Outcome.channel_fault("the provider is down")


class Try(NamedTuple):
    message: Message
    address: str
    channel: Channel


@dataclass
class Provider:
    """What is behind one channel id."""

    tries: list[Try] = field(default_factory=list)
    sent: list[Try] = field(default_factory=list)
    next: deque = field(default_factory=deque)
    """Outcomes, or exceptions to raise, for the next tries."""
    answer: object = None
    """For all other tries: an outcome, or a function of the `Try` that may give one."""
    started: list[Channel] = field(default_factory=list)
    files: list[dict] = field(default_factory=list)
    """Of each message that was sent with `scripted_with_files`."""
    closed: list[Channel] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    hanging: bool = False
    stalled: list[asyncio.Future] = field(default_factory=list)

    @property
    def titles(self):
        return [each.message.title for each in self.sent]

    @property
    def tried_titles(self):
        return [each.message.title for each in self.tries]

    def release(self, outcome=None, index=0):
        """Let one hanging send end."""
        self.stalled.pop(index).set_result(outcome or Outcome.sent())

    def release_all(self, outcome=None):
        self.hanging = False
        while self.stalled:
            self.release(outcome)

    async def take(self, attempt):
        self.tries.append(attempt)
        if self.hanging:
            self.stalled.append(waiting := asyncio.get_running_loop().create_future())
            try:
                outcome = await waiting
            finally:
                if waiting in self.stalled:
                    self.stalled.remove(waiting)
        else:
            outcome = self.next.popleft() if self.next else self.answer
            outcome = (outcome(attempt) if callable(outcome) else outcome) or Outcome.sent()
        if isinstance(outcome, BaseException):
            raise outcome
        if getattr(outcome, "kind", None) == "sent":
            self.sent.append(attempt)
        return outcome


PROVIDERS = defaultdict(Provider)


class ScriptedSettings(ChannelSettings):
    password: Secret | None = None


class Scripted(Channel[ScriptedSettings]):
    async def start(self):
        PROVIDERS[self.context.id].started.append(self)

    async def close(self):
        PROVIDERS[self.context.id].closed.append(self)

    async def send(self, message, address):
        return await PROVIDERS[self.context.id].take(Try(message, address, self))


class ScriptedChat(Scripted):
    """A second type, for where it matters that two channels are not alike."""


class ScriptedBot(Scripted):
    """Its link is the bare code, which a test hands to `context.connect`."""

    can_connect = True

    async def connect_url(self, code):
        return code

    async def forget(self, address):
        PROVIDERS[self.context.id].forgotten.append(address)


class ScriptedWithFiles(Scripted):
    sends_files = True

    async def send(self, message, address):
        files = {each.name: await each.read() for each in message.attachments}
        if (outcome := await super().send(message, address)).kind == "sent":
            PROVIDERS[self.context.id].files.append(files)
        return outcome


class ScriptedEditor(ScriptedWithFiles):
    edits_silently = shows_buttons = True


class ScriptedMail(ScriptedWithFiles):
    wants_letter = True

    async def send(self, message, address):
        return replace(await super().send(message, address), provider_id=message_id_of(message))


def message_id_of(message):
    return f"<{message.id}.{message.signature}@example.org>"


class ScriptedPush(Scripted):
    """Its endpoints read `SERVICE/anything`."""

    settings_model = DeviceChannelSettings

    def breaker_key(self, address):
        return json.loads(address)["endpoint"].partition("/")[0]


def scripted(**settings):
    return {"type": f"{__name__}:Scripted", **settings}


def scripted_chat(**settings):
    return {"type": f"{__name__}:ScriptedChat", **settings}


def scripted_bot(**settings):
    return {"type": f"{__name__}:ScriptedBot", **settings}


def scripted_with_files(**settings):
    return {"type": f"{__name__}:ScriptedWithFiles", **settings}


def scripted_editor(**settings):
    return {"type": f"{__name__}:ScriptedEditor", **settings}


def scripted_mail(**settings):
    return {"type": f"{__name__}:ScriptedMail", **settings}


def scripted_push(**settings):
    return {"type": f"{__name__}:ScriptedPush", **settings}
