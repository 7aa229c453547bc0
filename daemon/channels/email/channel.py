"""The email channel: composes a mail and hands it to the pool."""

import ssl
from dataclasses import replace
from email import message_from_string, policy

from daemon.channels import Channel, ChannelContext, Message, Outcome
from daemon.channels.email.addresses import parse_mailbox
from daemon.channels.email.connection import Mail
from daemon.channels.email.mime import Composer
from daemon.channels.email.pool import Pool
from daemon.channels.email.settings import EmailSettings


class EmailChannel(Channel[EmailSettings]):
    """Sends each message as a mail through one SMTP server."""

    wants_letter = True

    def __init__(self, settings: EmailSettings, context: ChannelContext) -> None:
        super().__init__(settings, context)
        self._sender = parse_mailbox(settings.sender)
        reply_to = parse_mailbox(settings.reply_to) if settings.reply_to else None
        self._composer = Composer(self._sender, reply_to, keeps_subject=settings.keep_subject)
        # Now, so that an instance keeps the `ca_file` that it was loaded with.
        tls = (
            None if settings.tls == "none" else ssl.create_default_context(cafile=settings.ca_file)
        )
        self.pool = Pool(settings, tls)

    async def send(self, message: Message, address: str) -> Outcome:
        try:
            address = self.check_address(address)
        except ValueError as error:
            return Outcome.rejected(str(error))
        content = await self.context.compute(self._composer.compose, message, address)
        outcome = await self.pool.send(Mail(self._sender.address, address, content))
        return replace(outcome, provider_id=self._composer.message_id(message))

    async def close(self) -> None:
        self.pool.close()

    def check_address(self, address: str) -> str:
        return parse_mailbox(address).address

    def preview(self, message: Message) -> str:
        headers = message_from_string(
            "\r\n".join(self._composer.headers(message)), policy=policy.default
        )
        text = message.letter.text if message.letter else message.body.plain
        return "\n".join([*(f"{name}: {value}" for name, value in headers.items()), "", text])
