"""Without `server.timezone`, times of day are by the host's clock."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import tzlocal

from tests.support.scripted import scripted

ZONE = "America/Los_Angeles"


@pytest.fixture
def in_los_angeles(monkeypatch):
    monkeypatch.setenv("TZ", ZONE)
    tzlocal.reload_localzone()
    yield
    monkeypatch.setenv("TZ", "UTC")
    tzlocal.reload_localzone()


@pytest.mark.usefixtures("in_los_angeles")
async def test_quiet_hours_are_by_the_local_clock(site):
    hour = datetime.fromtimestamp(site.clock.now(), ZoneInfo(ZONE)).hour
    around_now = f"{(hour - 1) % 24:02}:00-{(hour + 2) % 24:02}:00"
    ana = {"quiet_hours": around_now, "addresses": {"mail": "ana@example.org"}}
    async with site.run(channels={"mail": scripted()}, recipients={"ana": ana}) as daemon:
        event = await daemon.send("Hello", to=["ana"])
        assert await daemon.fate(event, channel="mail") == ("held", "quiet_hours")
