"""What commands print of sensitive events, bare addresses and attributes."""

import pytest

from daemon.channels import Outcome
from daemon.testing.smtp import SmtpStandIn
from tests.applications.support import SECRET, TYPES, letters, reset, run_application
from tests.catalog.support import saying

BARE = {"email": "bo@example.org", "language": "de"}


@pytest.fixture
async def daemon(site, monkeypatch):
    monkeypatch.setenv("TIDINGS_CONFIG", str(site.path))
    monkeypatch.setattr("daemon.ops.logs._handler.emit", lambda record: None)
    types = TYPES | {"disk": saying("Full", escalate=[{"after": "1h"}])}
    async with SmtpStandIn() as smtp:
        channels = {"mail": letters(), "smtp": smtp.settings}
        async with run_application(site, channels=channels, types=types) as daemon:
            yield daemon


async def test_a_sensitive_event_is_withheld(daemon, providers, tidings):
    providers["mail"].next.append(Outcome.rejected("550 no"))
    event = await reset(daemon)
    for command in ("events list", f"events show {event}", "dead list", "why ana"):
        _, printed, _ = await tidings(*command.split())
        assert "(content withheld)" in printed
        assert SECRET not in printed


async def test_a_bare_address_is_named_in_deliveries_and_in_steps(daemon, tidings):
    event = await daemon.send(type="disk", to=[BARE])
    _, printed, _ = await tidings("events", "show", event)
    deliveries, steps = printed.split("STEP")
    assert "bo@example.org" in deliveries
    assert "bo@example.org" in steps


async def test_a_person_is_shown_with_their_attributes(daemon, tidings):
    await daemon.call("PATCH", "/v1/recipients/ana", {"attributes": {"plan": "grün"}})
    _, printed, _ = await tidings("people", "show", "ana")
    assert '{"plan": "grün"}' in printed
