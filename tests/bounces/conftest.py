from contextlib import asynccontextmanager

import pytest

from daemon.testing.smtp import SmtpStandIn
from tests.bounces.support import ANA, BEN, RETURN_PATH
from tests.compat.support import free_port
from tests.support.consistency import broken_rules
from tests.support.scripted import scripted_chat


@pytest.fixture
async def relay():
    async with SmtpStandIn() as server:
        yield server


@pytest.fixture
def port():
    """For the listener."""
    return free_port()


@pytest.fixture
def run(site, relay):
    """A daemon whose `mail` falls back to `chat`. Its `.mail()` publishes for `mail`."""

    @asynccontextmanager
    async def start(mail=None, channels=None, **tables):
        settings = relay.settings | {"return_path": RETURN_PATH, "fallback": "chat"} | (mail or {})
        settings = {name: value for name, value in settings.items() if value is not None}
        channels = {"mail": settings, "chat": scripted_chat()} | (channels or {})
        async with site.run(channels=channels, **tables) as daemon:
            for name, address in ("ana", ANA), ("ben", BEN):
                addresses = {"email": address, "chat": f"@{name}"}
                await daemon.put(f"/v1/recipients/{name}", {"addresses": addresses})

            def send_mail(title="Hello", to="ana", **fields):
                return daemon.send(title, to=to, channels="mail", **fields)

            daemon.mail = send_mail
            yield daemon
        assert broken_rules(site) == []

    return start
