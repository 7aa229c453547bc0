"""Makes one Telegram message or edit, within the chat's rates, and returns its outcome."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from daemon.channels import Attachment, Body, Button, ChannelContext, Outcome
from daemon.channels.telegram.address import Address
from daemon.channels.telegram.api import ApiError, BotApi, NoResponse, Part
from daemon.channels.telegram.errors import blames_entities, blames_keyboard, outcome_of_failure
from daemon.channels.telegram.files import Uploads
from daemon.channels.telegram.links import spell_out_refused_links
from daemon.channels.telegram.pacing import Pacer, RateLimited
from daemon.channels.telegram.parts import PART_UNITS, without_entities
from daemon.channels.telegram.plan import CAPTION_UNITS
from daemon.channels.telegram.text import units


class Posted(NamedTuple):
    outcome: Outcome
    is_file: bool
    """False if a link has gone in the file's place."""


class Poster:
    def __init__(self, api: BotApi, pacer: Pacer, context: ChannelContext) -> None:
        self._api = api
        self._pacer = pacer
        self._context = context
        self._uploads = Uploads()

    async def post_file(self, target: Address, part: Part, attachment: Attachment) -> Posted:
        """Post a file with the part as its caption, or else the part with a link to the file."""
        outcome = await self._uploads.send(
            attachment, lambda media: self.post(target, part._replace(media=media))
        )
        if outcome:
            return Posted(outcome, is_file=True)
        body = spell_out_refused_links(part.body.with_links([attachment.link]))
        outcome = await self.post(target, part._replace(body=body))
        detail = f"{outcome.detail} (in place of a file that Telegram refused)"
        return Posted(replace(outcome, detail=detail), is_file=False)

    async def post(self, target: Address, part: Part, *, moved: bool = False) -> Outcome:
        try:
            number, wait = await self._paced(target, part)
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
                outcome = await self.post(target, part, moved=True)
                return replace(outcome, new_address=str(target))
            if plainer := _plainer(part, refusal):
                return await self.post(target, plainer, moved=moved)
            return outcome_of_failure(refusal)
        detail = f"message {number}" if number else "HTTP 200, without the rest of the answer"
        return Outcome.sent(
            f"{detail}, edited" if part.edits else detail, wait=wait or None, provider_id=number
        )

    async def reply(self, chat: str, text: str, important: bool) -> None:
        try:
            with suppress(RateLimited):
                await self._paced(Address(chat), Part(Body(text)), even_if_early=important)
        except (ApiError, NoResponse) as failure:
            self._context.log.warning("cannot reply in Telegram", cause=failure.message)

    async def _paced(
        self, target: Address, part: Part, *, even_if_early: bool = False
    ) -> tuple[str | None, float]:
        """Make one request, counted against the chat's rates unless it certainly did not arrive.

        Returns the message's id, and the seconds until the chat may get its next.
        """
        arrived = True
        await self._pacer.begin(target.chat, even_if_early=even_if_early)
        try:
            sent = await self._request(target, part)
        except (ApiError, NoResponse) as failure:
            arrived = outcome_of_failure(failure).uncertain
            raise
        finally:
            wait = await self._pacer.end(target.chat, arrived=arrived)
        return sent, wait

    async def _request(self, target: Address, part: Part) -> str | None:
        if part.edits:
            await self._api.edit(target, part)
            return str(part.edits)
        number, file_id = await self._api.send(target, part)
        if part.media and file_id:
            self._uploads.remember(part.media, file_id)
        return number


def _plainer(part: Part, refusal: ApiError) -> Part | None:
    """Return the part with links as text, if one was refused. Not all rules for them are public."""
    most = CAPTION_UNITS if part.media or part.edited == "caption" else PART_UNITS
    if part.body.spans and blames_entities(refusal):
        return part._replace(body=without_entities(part.body, most))
    links = [Button(key.label, key.url) for key in part.keys if key.url]
    if not (links and blames_keyboard(refusal)):
        return None
    body = spell_out_refused_links(part.body.with_links(links))
    keys = [key for key in part.keys if not key.url]
    return part._replace(body=body if units(body.text) <= most else part.body, keys=keys)
