import pytest

from tests.timing.conftest import chat, mail, run

__all__ = ["chat", "mail", "run"]

LADDER = [{"after": "10m", "to": ["lea"], "channels": ["mail"]}]
ROUTE = {"types": "disk.*", "to": "ana", "channels": "mail", "escalate": LADDER}


@pytest.fixture(autouse=True)
def alerts_go_to_ana_and_then_to_lea(site, run):
    site.configure(routes=[ROUTE])
