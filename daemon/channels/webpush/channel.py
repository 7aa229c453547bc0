"""Encrypts a message for one subscription, posts it, and reads the push service's answer."""

import httpx

from daemon.channels import (
    Channel,
    Message,
    Outcome,
    Priority,
    Scope,
    describe_response,
    outcome_of_error,
    outcome_of_refusal,
    retry_after,
)
from daemon.channels.webpush.payload import BRIDGED_BYTES, build_payload
from daemon.channels.webpush.settings import WebPushSettings
from daemon.channels.webpush.subscription import Subscription
from daemon.channels.webpush.vapid import Signer, Token

_URGENCY = {
    Priority.LOW: "low",
    Priority.NORMAL: "normal",
    Priority.HIGH: "high",
    Priority.CRITICAL: "high",
}


class WebPushChannel(Channel[WebPushSettings]):
    """Sends each message to one browser's push subscription."""

    # The most that no device cuts: with title and link, still within BRIDGED_BYTES.
    digest_bytes = 2000
    replaces_messages = sends_files = shows_buttons = True
    _signer: Signer | None = None

    async def start(self) -> None:
        await self._load_signer()

    async def subscription_key(self) -> str:
        return (await self._load_signer()).public_key

    def check_address(self, address: str) -> str:
        subscription = Subscription.parse(address)
        subscription.check_origin(self.settings.allow_origins)
        return subscription.to_address()

    def breaker_key(self, address: str) -> str:
        try:
            return Subscription.parse(address).origin
        except ValueError:
            return ""  # `send` rejects it, with the reason

    def preview(self, message: Message) -> str:
        return build_payload(message).decode()

    async def send(self, message: Message, address: str) -> Outcome:
        try:
            subscription = Subscription.parse(address)
            subscription.check_origin(self.settings.allow_origins)  # it may have been edited since
        except ValueError as error:
            return Outcome.rejected(str(error))
        payload = await self.context.compute(build_payload, message)
        token = (await self._load_signer()).token_for(subscription.origin)
        headers = self._headers(message, token)
        try:
            response = await self._post(subscription, payload, headers)
            if response.status_code == 413 and len(payload) > BRIDGED_BYTES:
                # Nothing but this answer tells Firefox on Android from Firefox on a desktop.
                payload = await self.context.compute(build_payload, message, BRIDGED_BYTES)
                response = await self._post(subscription, payload, headers)
        except httpx.HTTPError as error:
            return outcome_of_error(error)
        if response.is_success:
            token.accepted = True
            return Outcome.sent(f"HTTP {response.status_code}")
        return _read_refusal(response, subscription, token)

    async def _load_signer(self) -> Signer:
        if self._signer is None:
            self._signer = await Signer.load(self.context.state, self.settings.subject)
        return self._signer

    def _headers(self, message: Message, token: Token) -> dict[str, str]:
        lifetime = max(event.expire_after or self.settings.ttl for event in message.events)
        # No Topic: Apple refuses valid ones. The payload's tag folds a repeat instead.
        return {
            "Authorization": token.authorization,
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
            "TTL": str(max(1, int(min(self.settings.ttl, lifetime)))),  # Microsoft refuses 0
            "Urgency": _URGENCY[message.priority],
            "User-Agent": "Tidings",
        }

    async def _post(
        self, subscription: Subscription, payload: bytes, headers: dict[str, str]
    ) -> httpx.Response:
        return await self.context.post(
            subscription.endpoint, subscription.encrypt(payload), headers
        )


def _read_refusal(response: httpx.Response, subscription: Subscription, token: Token) -> Outcome:
    status = response.status_code
    # Microsoft's answers have no body.
    reasons = (response.headers.get(name) for name in ("X-WNS-Error-Description", "X-WNS-Status"))
    detail = describe_response(response, " ".join(filter(None, reasons)))
    if status in (404, 410):
        return Outcome.address_gone(detail)
    if status in (406, 429):  # 406 is Microsoft's word for it
        return Outcome.throttled(detail, wait=retry_after(response), scope=Scope.SERVICE)
    if status in (401, 403):
        if token.is_to_blame(subscription.endpoint, named="BadJwtToken" in response.text):
            return Outcome.channel_fault(detail, hint="check `subject`, and this machine's clock")
        return Outcome.try_later(
            detail, hint="if this lasts, the device has another key and must subscribe again"
        )
    if status >= 500 or status in (400, 408, 413):
        return outcome_of_refusal(response, detail)
    # A redirect, say. Anyone can subscribe an odd path, which must not open everyone's breaker.
    return Outcome.try_later(detail)
