"""Sends a message to a Telegram chat, one part a call."""

from collections.abc import Sequence
from dataclasses import replace

from daemon.channels import (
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
from daemon.channels.telegram.api import BotApi, Part
from daemon.channels.telegram.pacing import Pacer
from daemon.channels.telegram.plan import CAPTION_UNITS, Plan, Progress, plan_of
from daemon.channels.telegram.posting import Poster
from daemon.channels.telegram.receiver import Receiver
from daemon.channels.telegram.settings import TelegramSettings
from daemon.channels.telegram.text import units

_CAPTION = "caption"


class TelegramChannel(Channel[TelegramSettings]):
    """Sends through a bot, and with `receive` also polls it."""

    digest_bytes = 3500  # leaves room in one message for the title and the link
    edits_silently = sends_files = shows_buttons = True

    def __init__(self, settings: TelegramSettings, context: ChannelContext) -> None:
        super().__init__(settings, context)
        self.pacer = Pacer(settings, context.state)
        api = BotApi(settings, context)
        self._poster = Poster(api, self.pacer, context)
        self._receiver = Receiver(api, settings, context, self._poster.reply)

    def check_address(self, address: str) -> str:
        return str(Address.parse(address))

    async def send(self, message: Message, address: str) -> Outcome:
        try:
            target = Address.parse(address)
        except ValueError as error:
            return Outcome.rejected(str(error), hint="correct it in `to` or `addresses`")
        plan = await self.context.compute(plan_of, message, self.settings)
        if not plan.texts:
            return Outcome.rejected("Telegram takes no message without a visible character")
        at = Progress.of(message.progress, plan)
        part = Part(Body(), message.priority is Priority.LOW, reply_to=_number_of(message))
        if at.provider_id is None:
            outcome, after = await self._send_text(target, plan, part, at)
        else:
            # The text has woken them.
            posted = await self._poster.post_file(target, Part(Body(), True), plan.files[at.file])
            outcome = replace(posted.outcome, provider_id=at.provider_id or None)
            after = at._replace(file=at.file + 1)
        is_whole = after.provider_id is not None and after.file == len(plan.files)
        if outcome.kind is not OutcomeKind.SENT or is_whole:
            return outcome
        return replace(outcome, kind=OutcomeKind.PARTLY_SENT, progress=after.mark(plan))

    async def _send_text(
        self, target: Address, plan: Plan, part: Part, at: Progress
    ) -> tuple[Outcome, Progress]:
        """Send the next text, and return what follows if that has worked."""
        count, is_last = len(plan.texts), at.text + 1 == len(plan.texts)
        part = part._replace(body=plan.texts[at.text], keys=plan.keys if is_last else ())
        if plan.has_caption:
            outcome, is_file = await self._poster.post_file(target, part, plan.files[0])
            which = f", {_CAPTION}" if is_file else ""
        else:
            outcome = await self._poster.post(target, part)
            which = f", part {at.text + 1} of {count}" if count > 1 else ""
        if outcome.kind is OutcomeKind.SENT:
            number = outcome.provider_id and outcome.provider_id + which
            outcome = replace(outcome, detail=outcome.detail + which, provider_id=number)
        if not is_last:
            return outcome, Progress(at.text + 1)
        return outcome, Progress(count, int(plan.has_caption), outcome.provider_id or "")

    async def update(self, message: Message, address: str) -> Outcome:
        """Edit the earlier message if the new one can take its place. An edit wakes nobody."""
        update = message.update
        assert update
        if update.only_closes and (done := message.progress_count) < len(update.older_provider_ids):
            return await self._close_older(message, address, done)
        if update.only_closes:
            message = replace(message, progress=None)
        needs_files = update.has_new_files and not update.is_silent
        may_edit = update.replaces and not (update.wakes or needs_files or message.progress)
        if may_edit and (part := await self.context.compute(self._edit, message)):
            outcome = await self._poster.post(Address.parse(address), part)
            if outcome.kind is not OutcomeKind.REJECTED:
                return replace(outcome, provider_id=update.provider_id)
        if update.is_silent:
            return Outcome.skipped("the earlier message cannot be edited")
        return await self.send(message, address)

    async def _close_older(self, message: Message, address: str, done: int) -> Outcome:
        """Take the answers off the next of the messages that asked the same question before."""
        assert message.update
        outcome = Outcome.sent()
        if number := _number_in(message.update.older_provider_ids[done]):
            keys = plan_of(replace(message, body=Body()), self.settings).keys
            part = Part(Body(), keys=keys, edits=number, edited="keyboard")
            outcome = await self._poster.post(Address.parse(address), part)
        if outcome.kind not in (OutcomeKind.SENT, OutcomeKind.REJECTED):
            return outcome
        return Outcome.partly_sent(outcome.detail, wait=outcome.wait, progress=str(done + 1))

    def _edit(self, message: Message) -> Part | None:
        update, number = message.update, _number_of(message)
        if update is None or number is None:
            return None
        linked = message.attachments if update.has_new_files else ()
        texts, keys, *_ = plan_of(message.with_links_to(linked), self.settings)
        which, count = (update.provider_id or "").partition(", ")[2], len(texts)
        last = Part(texts[-1] if texts else Body(), keys=keys, edits=number)
        if count == 1 and which == _CAPTION and units(last.body.text) <= CAPTION_UNITS:
            return last._replace(edited="caption")
        is_last_of_several = update.only_closes and which == f"part {count} of {count}"
        if (count == 1 and not which) or is_last_of_several:
            return last
        return last._replace(edited="keyboard") if update.only_closes else None

    def preview(self, message: Message) -> str:
        plan = plan_of(message, self.settings)
        parts = [part.plain for part in plan.texts]
        if len(parts) > 1:
            parts = [f"--- part {n} of {len(parts)} ---\n{part}" for n, part in enumerate(parts, 1)]
        labels = " ".join(f"[{key.label}]" for key in plan.keys)
        return "\n".join([*parts, labels] if message.buttons and labels else parts)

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


def _number_of(message: Message) -> int | None:
    """Return Telegram's number for the message that this one follows."""
    return _number_in((message.update and message.update.provider_id) or "")


def _number_in(provider_id: str) -> int | None:
    number = provider_id.partition(",")[0]
    return int(number) if number.isdecimal() else None
