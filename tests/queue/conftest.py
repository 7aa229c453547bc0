import pytest

from tests.support.scripted import scripted


@pytest.fixture
def provider(providers):
    return providers["out"]


@pytest.fixture
def run(site):
    """A daemon that sends every event to the own address of one scripted channel, `out`."""

    def start(tables=None, **channel):
        channels = {"out": scripted(**{"to": ["desk"]} | channel)}
        return site.run(
            **{"channels": channels, "routes": [{"channels": ["out"]}]} | (tables or {})
        )

    return start
