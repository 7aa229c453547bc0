"""Signs a body, sends it, and reads the answer."""

import base64
import hmac
import time
from collections.abc import Sequence

import httpx

from daemon.channels import (
    Channel,
    ChannelContext,
    Message,
    Outcome,
    outcome_of_error,
    outcome_of_response,
)
from daemon.channels.webhook.body import BodyTemplate, document_of, to_json
from daemon.channels.webhook.settings import WebhookSettings, signing_key


def sign(key: bytes, message_id: str, timestamp: int, body: bytes) -> str:
    """The `webhook-signature` of Standard Webhooks."""
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


class WebhookChannel(Channel[WebhookSettings]):
    def __init__(self, settings: WebhookSettings, context: ChannelContext) -> None:
        super().__init__(settings, context)
        source = settings.body_template
        self._template = None if source is None else BodyTemplate(source, settings.content_type)
        self._key = signing_key(settings.secret) if settings.secret else None

    def own_addresses(self) -> Sequence[str]:
        return ("webhook",)  # a label: addresses show in history, and the URL is a secret

    def preview(self, message: Message) -> str:
        try:
            return self._body(message).decode()
        except ValueError as error:
            return f"Nothing: {error}"

    async def send(self, message: Message, address: str) -> Outcome:
        """To the configured URL, whatever `address` says: recipients can be written by API."""
        try:
            body = self._body(message)
        except ValueError as error:
            return Outcome.rejected(str(error))
        try:
            response = await self.context.http.request(
                self.settings.method,
                self.settings.url.get_secret_value(),
                headers=self._headers(message, body),
                content=body,
            )
        except httpx.HTTPError as error:
            return outcome_of_error(error, hint="check `url`")
        return outcome_of_response(response, hint="check `url`, `method`, `headers` and `secret`")

    def _body(self, message: Message) -> bytes:
        text = self._template.render(message) if self._template else to_json(document_of(message))
        return text.encode(errors="replace")

    def _headers(self, message: Message, body: bytes) -> dict[str, str]:
        now = int(time.time())
        headers = {name: value.get_secret_value() for name, value in self.settings.headers.items()}
        headers["Content-Type"] = self.settings.content_type
        headers["webhook-id"] = message.id
        headers["webhook-timestamp"] = str(now)
        if self._key:
            headers["webhook-signature"] = sign(self._key, message.id, now, body)
        return headers
