"""Sends a message to a Telegram chat, one part a call."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from daemon.channels import (
    Acknowledgement,
    Body,
    Channel,
    ChannelContext,
    FoundAddress,
    Message,
    Outcome,
    OutcomeKind,
    Priority,
)
from daemon.channels.telegram.address import Address
from daemon.channels.telegram.api import ApiError, BotApi, NoResponse
from daemon.channels.telegram.errors import blames_entities, outcome_of_failure
from daemon.channels.telegram.pacing import Pacer, RateLimited
from daemon.channels.telegram.parts import lay_out, without_entities
from daemon.channels.telegram.receiver import Receiver
from daemon.channels.telegram.settings import TelegramSettings


class _Part(NamedTuple):
    body: Body
    silent: bool = False
    button: Acknowledgement | None = None
    reply_to: int | None = None
    edits: int | None = None


class TelegramChannel(Channel[TelegramSettings]):
    """Sends through a bot, and with `receive` also polls it."""

    digest_bytes = 3500  # leaves room in one message for the title and the link
    edits_silently = True

    def __init__(self, settings: TelegramSettings, context: ChannelContext) -> None:
        super().__init__(settings, context)
        self.pacer = Pacer(settings, context.state)
        self._api = BotApi(settings, context)
        self._receiver = Receiver(self._api, settings, context, self._reply)

    def check_address(self, address: str) -> str:
        return str(Address.parse(address))

    async def send(self, message: Message, address: str) -> Outcome:
        try:
            target = Address.parse(address)
        except ValueError as error:
            return Outcome.rejected(str(error), hint="correct it in `to` or `addresses`")
        if not (parts := await self.context.compute(self._parts, message)):
            return Outcome.rejected("Telegram takes no message without a visible character")
        # The text is rendered anew for each attempt. If it has changed, no mark fits any more.
        marks = _progress_marks(parts)
        index = marks.index(message.progress) if message.progress in marks else 0
        is_last = index + 1 == len(parts)
        button = message.acknowledgement if is_last and self.settings.receive else None
        part = _Part(parts[index], message.priority is Priority.LOW, button, _number_of(message))
        outcome = await self._send_part(target, part)
        if outcome.kind is not OutcomeKind.SENT or len(parts) == 1:
            return outcome
        which = f", part {index + 1} of {len(parts)}"
        number = outcome.provider_id and outcome.provider_id + which
        outcome = replace(outcome, detail=outcome.detail + which, provider_id=number)
        if is_last:
            return outcome
        return replace(outcome, kind=OutcomeKind.PARTLY_SENT, progress=marks[index + 1])

    async def update(self, message: Message, address: str) -> Outcome:
        """Edit the earlier message if both are one part. An edit wakes nobody."""
        update = message.update
        assert update
        is_one_part = (update.provider_id or "").isdecimal() and not message.progress
        if update.replaces and is_one_part and not update.wakes:
            parts = await self.context.compute(self._parts, message)
            if len(parts) == 1:
                button = message.acknowledgement if self.settings.receive else None
                part = _Part(parts[0], button=button, edits=_number_of(message))
                outcome = await self._send_part(Address.parse(address), part)
                if outcome.kind is not OutcomeKind.REJECTED:
                    return outcome
        if update.is_silent:
            return Outcome.skipped("the earlier message cannot be edited")
        return await self.send(message, address)

    def preview(self, message: Message) -> str:
        parts = [part.plain for part in self._parts(message)]
        if len(parts) > 1:
            parts = [f"--- part {n} of {len(parts)} ---\n{part}" for n, part in enumerate(parts, 1)]
        return "\n".join(parts)

    async def discover(self) -> Sequence[FoundAddress]:
        return await self._receiver.discover()

    async def forget(self, address: str) -> None:
        await self._receiver.forget(address)

    @property
    def can_connect(self) -> bool:
        return self.settings.receive

    async def connect_url(self, code: str) -> str:
        if not self.can_connect:
            raise RuntimeError("the bot would not hear the answer; set `receive = true`")
        return await self._receiver.connect_url(code)

    async def run(self) -> None:
        if self.settings.receive:
            await self._receiver.run()

    def _parts(self, message: Message) -> list[Body]:
        # A bot that receives gets its button's presses, and so needs no link to the page.
        text = replace(message, acknowledgement=None) if self.settings.receive else message
        return lay_out(text, self.settings.max_parts)

    async def _send_part(self, target: Address, part: _Part, *, moved: bool = False) -> Outcome:
        try:
            number, wait = await self._post(target, part)
        except RateLimited as early:
            return Outcome.throttled(
                "it is too early for this chat's next message",
                wait=early.wait,
                hint="`chat_rate` and `group_rate` set the pace",
            )
        except NoResponse as failure:
            return outcome_of_failure(failure)
        except ApiError as refusal:
            if refusal.new_chat and part.edits:
                return Outcome.rejected("the chat has moved, without its messages")
            if refusal.new_chat and not moved:
                target = target._replace(chat=str(refusal.new_chat))
                outcome = await self._send_part(target, part, moved=True)
                return replace(outcome, new_address=str(target))
            if part.body.spans and blames_entities(refusal):
                # Not all of Telegram's rules for links are public.
                bare = part._replace(body=without_entities(part.body))
                return await self._send_part(target, bare, moved=moved)
            return outcome_of_failure(refusal)
        detail = f"message {number}" if number else "HTTP 200, without the rest of the answer"
        return Outcome.sent(
            f"{detail}, edited" if part.edits else detail, wait=wait or None, provider_id=number
        )

    async def _post(
        self, target: Address, part: _Part, *, even_if_early: bool = False
    ) -> tuple[str | None, float]:
        """Make one request, counted against the chat's rates unless it certainly did not arrive.

        Returns the message's id, and the seconds until the chat may get its next.
        """
        arrived = True
        await self.pacer.begin(target.chat, even_if_early=even_if_early)
        try:
            sent = await self._request(target, part)
        except (ApiError, NoResponse) as failure:
            arrived = outcome_of_failure(failure).uncertain
            raise
        finally:
            wait = await self.pacer.end(target.chat, arrived=arrived)
        return sent, wait

    async def _request(self, target: Address, part: _Part) -> str | None:
        if part.edits:
            await self._api.edit(target, part.edits, part.body, part.button)
            return str(part.edits)
        return await self._api.send(
            target, part.body, silent=part.silent, button=part.button, reply_to=part.reply_to
        )

    async def _reply(self, chat: str, text: str, important: bool) -> None:
        try:
            with suppress(RateLimited):
                await self._post(Address(chat), _Part(Body(text)), even_if_early=important)
        except (ApiError, NoResponse) as failure:
            self.context.log.warning("cannot reply in Telegram", cause=failure.message)


def _number_of(message: Message) -> int | None:
    """Return Telegram's number for the message that this one follows."""
    number = ((message.update and message.update.provider_id) or "").partition(",")[0]
    return int(number) if number.isdecimal() else None


def _progress_marks(parts: list[Body]) -> list[str]:
    """Return, for each part, the `progress` that says it is the next to go."""
    digest = hashlib.sha256(json.dumps([part.text for part in parts]).encode()).hexdigest()[:16]
    return [f"{done}:{digest}" for done in range(len(parts))]
