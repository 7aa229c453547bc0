"""A daemon with every built-in channel, each on its stand-in, and two people who use them all."""

import re
from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

from daemon.testing.push import PushStandIn
from daemon.testing.smtp import SmtpStandIn
from daemon.testing.telegram import TelegramStandIn
from daemon.testing.webhook import WebhookStandIn
from tests.support.site import bearer

PUBLIC_URL = "http://notify.test"
CHATS = {"ana": 1001, "ben": 1002, "cem": 1003}


@asynccontextmanager
async def run_with_providers(site, *, receive=False, size_limit=10_240_000, **tables):
    async with AsyncExitStack() as stack:
        mail, tg, push, hook = [
            await stack.enter_async_context(each)
            for each in (
                SmtpStandIn(size_limit=size_limit),
                TelegramStandIn(),
                PushStandIn(),
                WebhookStandIn(),
            )
        ]
        channels = {
            "mail": mail.settings,
            "tg": tg.settings | {"receive": receive},
            "push": push.settings,
            "hook": hook.settings,
        }
        for name, changes in tables.pop("channels", {}).items():
            channels[name] = channels.get(name, {}) | changes
        server = site.config.get("server", {}) | tables.pop("server", {"public_url": PUBLIC_URL})
        daemon = await stack.enter_async_context(
            site.run(channels=channels, server=server, **tables)
        )
        daemon.at = SimpleNamespace(mail=mail, tg=tg, push=push, hook=hook)
        daemon.sessions = {}
        for name, chat in CHATS.items():
            addresses = {"mail": f"{name}@example.org", "tg": str(chat)}
            await daemon.put(
                f"/v1/recipients/{name}", {"name": name.title(), "addresses": addresses}
            )
            token = (await daemon.post(f"/v1/recipients/{name}/sessions"))["token"]
            daemon.sessions[name] = bearer(token)
        yield daemon


async def drain(daemon, rounds=4):
    """Let the parts go that wait for a chat's rate."""
    for _ in range(rounds):
        await daemon.advance(1)


def links_in(text, kind):
    """The paths of the links to `files` or to `answer` pages."""
    return re.findall(rf"{PUBLIC_URL}(/app/{kind}/[^\s)\"]+)", text)
