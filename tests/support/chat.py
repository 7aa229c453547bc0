"""An imaginary chat service with files, buttons and edits, and a correct channel for it."""

import itertools
import json
from base64 import b64decode, b64encode
from dataclasses import replace

from aiohttp import web

from daemon.channels import (
    Channel,
    ChannelSettings,
    Outcome,
    OutcomeKind,
    Secret,
    cut_middle,
    outcome_of_response,
)
from daemon.testing.webhook import ScriptedStandIn

LARGEST_FILE, MOST_FILES, MOST_BUTTONS, LABEL_BYTES = 1_000_000, 10, 2, 64


class ChatStandIn(ScriptedStandIn):
    """`POST /` makes a message, `POST /ID` adds a file to it, and `PATCH /ID` edits it."""

    def __init__(self):
        super().__init__()
        self.messages = {}
        self._ids = itertools.count(1)

    @property
    def settings(self):
        return {"url": self.url, "token": "a-chat-token", "to": "room"}

    def take(self, request, body):
        fields, number = json.loads(body), request.path.strip("/")
        if not _are_valid(fields.get("buttons", [])):
            return web.Response(status=400, text="bad buttons")
        if not number:
            number = str(next(self._ids))
            self.messages[number] = fields | {"files": [], "edited": False}
        elif number not in self.messages:
            return web.Response(status=404)
        elif request.method == "PATCH":
            self.messages[number] |= fields | {"edited": True}
        else:
            files, content = self.messages[number]["files"], b64decode(fields["content"])
            if not 0 < len(content) <= LARGEST_FILE or len(files) == MOST_FILES:
                return web.Response(status=413)
            files.append((fields["name"], content))
        return web.Response(text=number)

    def texts(self):
        return [each["text"] for each in self.messages.values()]

    def files(self):
        return [file for each in self.messages.values() for file in each["files"]]

    def links(self):
        return [" ".join(button) for each in self.messages.values() for button in each["buttons"]]

    def edits(self):
        return [each["text"] for each in self.messages.values() if each["edited"]]


def _are_valid(buttons):
    each_fits = all(url and len(label.encode()) <= LABEL_BYTES for label, url in buttons)
    return each_fits and len(buttons) <= MOST_BUTTONS


class ChatSettings(ChannelSettings):
    url: str
    token: Secret


class Chat(Channel[ChatSettings]):
    """Its steps are small, so that a subclass can get one of them wrong."""

    sends_files = shows_buttons = edits_silently = True

    async def send(self, message, address):
        message = self.with_links(message)
        if message.progress:
            number, done = message.progress.split()
            file, done = message.attachments[int(done)], int(done) + 1
            content = b64encode(await self.content(file)).decode()
            outcome = await self.request("POST", number, name=self.name(file), content=content)
        else:
            outcome = await self.request("POST", "", **self.fields(message))
            number, done = outcome.provider_id, 0
        if outcome.kind is OutcomeKind.SENT and done < len(message.attachments):
            return Outcome.partly_sent(progress=f"{number} {done}", provider_id=number)
        return outcome

    async def update(self, message, address):
        update = message.update
        for number in update.older_provider_ids:
            await self.request("PATCH", number, buttons=self.buttons(message))
        if self.may_edit(update) and (outcome := await self.edit(message)):
            return outcome
        if update.is_silent:
            return Outcome.skipped("it cannot be edited")
        return await self.send(message, address)

    def may_edit(self, update):
        return update.provider_id and update.replaces and not (update.wakes or update.has_new_files)

    async def edit(self, message):
        outcome = await self.request("PATCH", message.update.provider_id, **self.fields(message))
        return None if outcome.detail == "HTTP 404" else outcome

    def with_links(self, message):
        uploads = [file for file in message.attachments if self.fits(file)][:MOST_FILES]
        return message.with_links_to([file for file in message.attachments if file not in uploads])

    def fits(self, file):
        return 0 < file.size <= LARGEST_FILE

    def name(self, file):
        return file.name

    async def content(self, file):
        return await file.read()

    def fields(self, message):
        return {"text": self.text(message), "buttons": self.buttons(message)}

    def text(self, message):
        lines = [message.title, message.body.plain, message.question_status]
        return "\n".join(lines + [each.line for each in message.buttons if not each.url])

    def buttons(self, message):
        buttons = [each for each in message.buttons if each.url]
        buttons = buttons if len(buttons) <= MOST_BUTTONS else [message.page]
        return [(self.label(each), each.url) for each in buttons]

    def label(self, button):
        return cut_middle(button.label, LABEL_BYTES, lambda text: len(text.encode()))

    async def request(self, method, path, **fields):
        url = f"{self.settings.url}/{path}"
        response = await self.context.http.request(method, url, json=fields)
        outcome = outcome_of_response(response)
        return replace(outcome, provider_id=response.text) if response.is_success else outcome
