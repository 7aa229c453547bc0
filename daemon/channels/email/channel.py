"""The email channel: composes a mail and hands it to the pool."""

from collections.abc import Sequence
from dataclasses import replace
from email import message_from_string, policy

from daemon.channels import (
    Attachment,
    Channel,
    ChannelContext,
    Message,
    Outcome,
    OutcomeKind,
    parse_mailbox,
)
from daemon.channels.email.connection import Mail, may_be_about_files
from daemon.channels.email.files import file_parts, too_large
from daemon.channels.email.mime import Composer
from daemon.channels.email.pool import Pool
from daemon.channels.email.relay import Relay
from daemon.channels.email.senders import sender_of
from daemon.channels.email.settings import EmailSettings

# A server that hangs up on a large mail may do so only once all of it is on its way.
_MOST_HANG_UPS = 2
# No server's limit is lower, so with smaller files a hang-up is only a bad line.
_SMALLEST_LIMIT = 500_000


class EmailChannel(Channel[EmailSettings]):
    """Sends each message as a mail through one SMTP server."""

    wants_letter = sends_files = shows_buttons = True

    def __init__(self, settings: EmailSettings, context: ChannelContext) -> None:
        super().__init__(settings, context)
        self._sender = parse_mailbox(settings.sender)
        reply_to = parse_mailbox(settings.reply_to) if settings.reply_to else None
        self._composer = Composer(self._sender, reply_to, keeps_subject=settings.keep_subject)
        self.relay = Relay(settings, context)
        self.pool = Pool(self.relay)

    async def send(self, message: Message, address: str) -> Outcome:
        try:
            address = self.check_address(address)
        except ValueError as error:
            return Outcome.rejected(str(error))
        if message.attachments:
            outcome = await self._send_with_files(message, address)
        else:
            outcome = await self._send(message, address)
        if outcome.provider_id:
            return outcome
        return replace(outcome, provider_id=self._composer.message_id(message))

    async def _send_with_files(self, message: Message, address: str) -> Outcome:
        """Attach what fits, and link the rest. If the server refuses that, link more."""
        is_large = sum(each.size for each in message.attachments) > _SMALLEST_LIMIT
        hang_ups = message.progress_count if is_large else 0
        linked = too_large(message, self._largest_mail)
        linked = list(message.attachments) if hang_ups >= _MOST_HANG_UPS else linked
        outcome = await self._send(message, address, linked)
        if outcome.uncertain:
            return replace(outcome, progress=str(hang_ups + 1)) if is_large else outcome
        while len(linked) < len(message.attachments) and may_be_about_files(outcome, is_large):
            # Only a connection tells of the server's limit.
            by_limit = too_large(message, self._largest_mail)
            linked = by_limit if len(by_limit) > len(linked) else list(message.attachments)
            outcome = await self._send(message, address, linked)
        if linked and outcome.kind is OutcomeKind.SENT:
            how = "linked" if linked[0].url else "left out, and no link without server.public_url"
            counts = f"{len(linked)} of {len(message.attachments)}"
            return replace(outcome, detail=f"{outcome.detail} ({counts} attachments {how})")
        return outcome

    async def _send(
        self, message: Message, address: str, linked: Sequence[Attachment] = ()
    ) -> Outcome:
        if linked:
            message = await self.context.compute(Message.with_links_to, message, linked)
        content = await self.context.compute(self._composer.compose, message, address)
        parts = file_parts(message.attachments) if message.attachments else ()
        return_path, signs = self.settings.return_path, self.settings.sign_return_path
        sender = sender_of(message, self._sender, return_path, signs=signs)
        message_id = self._composer.message_id(message)
        return await self.pool.send(Mail(sender, address, content, parts, message_id))

    @property
    def _largest_mail(self) -> float:
        return min(self.settings.max_mail_size, self.pool.limits.largest_mail)

    async def run(self) -> None:
        if self.relay.tokens:
            await self.relay.tokens.keep_alive()

    async def close(self) -> None:
        self.pool.close()
        if self.relay.tokens:
            self.relay.tokens.close()

    def check_address(self, address: str) -> str:
        return parse_mailbox(address).address

    def preview(self, message: Message) -> str:
        headers = message_from_string(
            "\r\n".join(self._composer.headers(message)), policy=policy.default
        )
        text = message.letter.text if message.letter else message.body.plain
        return "\n".join([*(f"{name}: {value}" for name, value in headers.items()), "", text])
