"""The demo's installation: a daemon in a temporary folder, and a stand-in for each provider."""

import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from daemon.cli.demo.telegram_page import CHAT, TelegramWithPage
from daemon.cli.failure import Failure
from daemon.cli.output import Json
from daemon.testing.process import DaemonProcess, write_config
from daemon.testing.push import PushStandIn
from daemon.testing.smtp import SmtpStandIn

RECIPIENT = "you"
_CATALOG = Path(__file__).with_name("catalog")


@dataclass
class Environment:
    mail: SmtpStandIn
    push: PushStandIn
    telegram: TelegramWithPage
    http: httpx.AsyncClient

    def arrivals(self) -> dict[str, list[str]]:
        """Return the titles that each provider has taken, in order, other than updates."""
        return {
            "mail": [mail.subject for mail in self.mail.received],
            "push": [p.payload["title"] for p in self.push.received if "renotify" not in p.payload],
            "telegram": [message.text.partition("\n")[0] for message in self.telegram.received],
        }

    async def call(self, method: str, path: str, body: Json | None = None) -> Json:
        try:
            response = await self.http.request(method, path, json=body)
        except httpx.HTTPError as error:
            raise Failure(f"the demo's daemon does not answer: {error!r}") from None
        if not response.is_success:
            raise Failure(f"the demo's daemon refused {method} {path}: {response.text}")
        return dict(response.json())

    async def links(self) -> dict[str, str]:
        return {
            "Inbox": (await self.call("POST", f"/v1/recipients/{RECIPIENT}/sessions"))["url"],
            "Console": (await self.call("POST", "/v1/console/sessions"))["url"],
        }


@asynccontextmanager
async def demo_environment() -> AsyncIterator[Environment]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="tidings-demo-")))
        mail = await stack.enter_async_context(SmtpStandIn())
        push = await stack.enter_async_context(PushStandIn())
        telegram = await stack.enter_async_context(TelegramWithPage())
        token, config = secrets.token_urlsafe(), folder / "tidings.toml"
        channels = {"mail": mail.settings, "push": push.settings, "telegram": telegram.settings}
        write_config(config, _config(token, channels))
        daemon = await stack.enter_async_context(DaemonProcess(config))
        http = httpx.AsyncClient(
            base_url=daemon.url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=30,
            trust_env=False,
        )
        environment = Environment(mail, push, telegram, await stack.enter_async_context(http))
        device = push.subscribe() | {"name": "The demo's phone"}
        await environment.call("POST", f"/v1/recipients/{RECIPIENT}/push-subscriptions", device)
        yield environment


def _config(token: str, channels: Json) -> Json:
    return {
        "server": {
            "listen": "127.0.0.1:0",
            "state_dir": "state",
            "shutdown_timeout": "0",
            "types_dir": str(_CATALOG),
        },
        # Seconds, where a real installation takes minutes.
        "retry": {"first": "500ms", "max": "1s"},
        "breaker": {"threshold": 3, "cooldown": "2s", "max_cooldown": "2s"},
        "keys": {"demo": {"token": token, "role": "admin"}},
        "channels": channels,
        "recipients": {
            RECIPIENT: {"name": "You", "addresses": {"mail": "you@example.org", "telegram": CHAT}}
        },
        "routes": [{"types": ["*"], "to": [RECIPIENT]}],
    }
