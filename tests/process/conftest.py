from types import SimpleNamespace

import pytest

from daemon.testing.push import PushStandIn
from daemon.testing.smtp import SmtpStandIn
from daemon.testing.telegram import TelegramStandIn


@pytest.fixture
async def world():
    """Stand-ins for the three providers, and the config that has Ana on all of them."""
    async with SmtpStandIn() as mail, TelegramStandIn() as tg, PushStandIn() as push:
        addresses = {"email": "ana@example.org", "telegram": "1001"}
        yield SimpleNamespace(
            mail=mail,
            tg=tg,
            push=push,
            config={
                "channels": {"mail": mail.settings, "tg": tg.settings, "push": push.settings},
                "recipients": {"ana": {"name": "Anaïs", "addresses": addresses}},
                "routes": [{"types": ["job"], "to": ["ana"]}],
            },
        )
