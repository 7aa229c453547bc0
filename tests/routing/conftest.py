from contextlib import asynccontextmanager

import pytest

from tests.catalog.support import declare, saying
from tests.support.scripted import scripted

BOARD = {
    "board.added": saying("Added {{ payload.n }}", debounce="100s"),
    "board.edited": saying("Edited {{ payload.n }}", debounce="100s", debounce_max="250s"),
    "board.assigned": saying("Assigned"),
    "board.unassigned": saying("Unassigned", cancels=["board.assigned", "board.added"]),
    "board.receipt": saying("Receipt", mandatory=True, notify_actor=True),
}


@pytest.fixture
def mail(providers):
    return providers["mail"]


@pytest.fixture
def run(site):
    """A daemon with the types above, the channels `mail` and `chat`, and two people on `mail`."""
    declare(site, BOARD, {"key": "notices", "label": "Notice board"})

    @asynccontextmanager
    async def start(**tables):
        channels = {"mail": scripted(), "chat": scripted()}
        async with site.run(**{"channels": channels} | tables) as daemon:
            people = [{"id": name, "addresses": {"mail": f"{name}@"}} for name in ("ana", "bob")]
            await daemon.put("/v1/recipients", people)
            yield daemon

    return start
