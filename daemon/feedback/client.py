"""Signs an entry as Standard Webhooks describes, and posts it. Import it on first use."""

from datetime import UTC, datetime

import anyio
from standardwebhooks import Webhook

from daemon.channels import Outcome, outcome_of_error, outcome_of_response
from daemon.channels.transport import make_client
from daemon.config.feedback import FeedbackSettings
from daemon.config.proxy import Proxy
from daemon.config.signing_key import signing_key
from daemon.config.values import format_duration
from daemon.feedback.view import FeedbackView
from daemon.model.feedback import Feedback


class EndpointClient:
    def __init__(self, settings: FeedbackSettings, installation: str) -> None:
        self.settings = settings
        self._installation = installation
        self._signer = Webhook(signing_key(settings.secret))
        self._http = make_client(Proxy.parse(settings.proxy) if settings.proxy else None)

    async def post(self, entry: Feedback) -> Outcome:
        """Post it once. It raises nothing."""
        with anyio.move_on_after(self.settings.timeout):
            try:
                body, url = FeedbackView.of(entry).model_dump_json(), self.settings.url
                response = await self._http.post(
                    url.get_secret_value(),
                    headers=self._headers(entry, body),
                    content=body.encode(),
                )
                return outcome_of_response(response, hint="check `url` and `secret`")
            except Exception as error:
                return outcome_of_error(error, hint="check `url`")
        return Outcome.channel_fault(f"no answer within {format_duration(self.settings.timeout)}")

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._http.aclose()

    def _headers(self, entry: Feedback, body: str) -> dict[str, str]:
        name, now = f"{entry.id}-{self._installation}", datetime.now(UTC)
        return {
            "Content-Type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(name, now, body),
        }
