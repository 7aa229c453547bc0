from contextlib import asynccontextmanager

import pytest

from tests.catalog.support import declare, saying
from tests.support.scripted import scripted
from tests.support.site import bearer

POSTED = {
    "en": {"title": "{{ actor.name }} posted {{ payload.title }}"},
    "fr": {"title": "{{ actor.name }} a publié {{ payload.title }}"},
}
TYPES = {
    "posted": {"text": POSTED, "link": "/posts/{{ subject.id }}"},
    "due": saying("Due {{ payload.day | date('long') }}"),
    "asked": saying("Asked", actionable=True),
    "ticket": saying("Ticket of {{ subject.customer }}"),
    "disk.low": saying("Low"),
    "disk.freed": saying("Freed", cancels=["disk.low"]),
}


@pytest.fixture
def run(site):
    """A daemon that knows ana and bob; `daemon.ana` and `daemon.bob` are session headers."""
    declare(site, TYPES)

    @asynccontextmanager
    async def start(**tables):
        async with site.run(channels={"mail": scripted()}, **tables) as daemon:
            for name in ("ana", "bob"):
                await daemon.put(f"/v1/recipients/{name}", {"name": name.title()})
                session = await daemon.post(f"/v1/recipients/{name}/sessions")
                setattr(daemon, name, bearer(session["token"]))
            yield daemon

    return start
