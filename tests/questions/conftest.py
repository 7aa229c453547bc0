from contextlib import asynccontextmanager

import pytest

from tests.support.people import run_with_people
from tests.support.providers import PUBLIC_URL
from tests.support.scripted import scripted, scripted_editor
from tests.support.site import bearer


@pytest.fixture
def run(site):
    """Ana, Ben and Cem, each with a session, on `mail` and on a `chat` that can edit."""

    @asynccontextmanager
    async def start(**tables):
        tables.setdefault("channels", {"mail": scripted(), "chat": scripted_editor()})
        server = site.config.get("server", {}) | {"public_url": PUBLIC_URL}
        async with run_with_people(site, server=server, **tables) as daemon:
            daemon.sessions = {}
            for name in ("ana", "ben", "cem"):
                addresses = {"mail": f"{name}@", "chat": f"@{name}"}
                await daemon.put(
                    f"/v1/recipients/{name}", {"name": name.title(), "addresses": addresses}
                )
                token = (await daemon.post(f"/v1/recipients/{name}/sessions"))["token"]
                daemon.sessions[name] = bearer(token)
            yield daemon

    return start
