import pytest

from tests.support.scripted import scripted
from tests.timing.support import NOON, person


@pytest.fixture
def chat(providers):
    return providers["chat"]


@pytest.fixture
def mail(providers):
    return providers["mail"]


@pytest.fixture
def run(site):
    """A daemon at `NOON`, with the channels `chat` and `mail`, ana, bob, and lea of `leads`."""
    site.clock.wall = site.clock.running = NOON
    site.configure(
        channels={"chat": scripted(), "mail": scripted()},
        recipients={
            "ana": person("ana"),
            "bob": person("bob"),
            "lea": person("lea", groups="leads"),
        },
    )
    return site.run
