import pytest
from hypothesis import settings

from tests.support.postgres import Postgres
from tests.support.scripted import PROVIDERS
from tests.support.site import Site

ON_BOTH_STORES = {"api", "inbox", "ops", "queue", "routing", "timing", "upgrade"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


def pytest_generate_tests(metafunc):
    is_behavioural = metafunc.definition.path.parent.name in ON_BOTH_STORES
    is_about_one = metafunc.definition.get_closest_marker("sqlite_only")
    if "store" in metafunc.fixturenames and is_behavioural and not is_about_one:
        metafunc.parametrize("store", ["sqlite", "postgresql"])


@pytest.fixture
def store():
    return "sqlite"


@pytest.fixture(scope="session")
def postgres():
    with Postgres(durable=False) as server:
        yield server


@pytest.fixture
def site(tmp_path, store, request):
    is_shared = store == "postgresql"
    return Site(tmp_path, request.getfixturevalue("postgres").new_url() if is_shared else None)


@pytest.fixture(autouse=True)
def providers():
    """What is behind each `scripted` channel, by its id."""
    PROVIDERS.clear()
    return PROVIDERS


@pytest.fixture(autouse=True)
def no_secrets_of_earlier_tests(monkeypatch):
    """They are remembered for the life of the process, and would be blanked out of messages."""
    monkeypatch.setattr("daemon.config.redaction._secrets", ())
