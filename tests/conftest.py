import pytest
from hypothesis import settings

from tests.support.scripted import PROVIDERS
from tests.support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(autouse=True)
def providers():
    """What is behind each `scripted` channel, by its id."""
    PROVIDERS.clear()
    return PROVIDERS
