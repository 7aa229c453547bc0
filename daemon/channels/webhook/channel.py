"""Signs a body, sends it, and reads the answer."""

from collections.abc import Sequence
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from daemon.channels import (
    Channel,
    ChannelContext,
    Message,
    Outcome,
    outcome_of_error,
    outcome_of_response,
    signing_key,
)
from daemon.channels.webhook.body import BodyTemplate, document_of, to_json
from daemon.channels.webhook.settings import WebhookSettings


class WebhookChannel(Channel[WebhookSettings]):
    """Makes one HTTP request for each message, to the URL in its settings."""

    addresses_are_labels = True

    def __init__(self, settings: WebhookSettings, context: ChannelContext) -> None:
        super().__init__(settings, context)
        source = settings.body_template
        self._template = None if source is None else BodyTemplate(source, settings.content_type)
        # A template that does not place them itself gets them as links in `body`.
        self.sends_files = not self._template or "attachments" in self._template.variables
        self.shows_buttons = not self._template or "actions" in self._template.variables
        self._signer = Webhook(signing_key(settings.secret)) if settings.secret else None

    def own_addresses(self) -> Sequence[str]:
        return ("webhook",)  # a label: addresses show in history, and the URL is a secret

    def preview(self, message: Message) -> str:
        try:
            return self._body(message)
        except ValueError as error:
            return f"Nothing: {error}"

    async def send(self, message: Message, address: str) -> Outcome:
        """Send to the configured URL, never to `address`, which an API key could have set."""
        try:
            body = await self.context.compute(self._body, message)
        except ValueError as error:
            return Outcome.rejected(str(error))
        try:
            response = await self.context.http.request(
                self.settings.method,
                self.settings.url.get_secret_value(),
                headers=self._headers(message, body),
                content=body.encode(),
            )
        except httpx.HTTPError as error:
            return outcome_of_error(error, hint="check `url`")
        return outcome_of_response(response, hint="check `url`, `method`, `headers` and `secret`")

    def _body(self, message: Message) -> str:
        text = self._template.render(message) if self._template else to_json(document_of(message))
        return text.encode(errors="replace").decode()

    def _headers(self, message: Message, body: str) -> dict[str, str]:
        now = datetime.now(UTC)
        headers = {name: value.get_secret_value() for name, value in self.settings.headers.items()}
        headers["Content-Type"] = self.settings.content_type
        headers["webhook-id"] = message.id
        headers["webhook-timestamp"] = str(int(now.timestamp()))
        if self._signer:
            headers["webhook-signature"] = self._signer.sign(message.id, now, body)
        return headers
