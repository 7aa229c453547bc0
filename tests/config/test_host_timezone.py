"""Without `server.timezone`, times of day are by the host's clock."""

import os
import subprocess
import sys
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import tzlocal

from tests.support.scripted import scripted

ZONE = "America/Los_Angeles"


@pytest.fixture
def in_los_angeles(monkeypatch):
    def move_to(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()
        tzlocal.reload_localzone()

    move_to(ZONE)
    yield
    move_to("UTC")


@pytest.mark.usefixtures("in_los_angeles")
async def test_quiet_hours_are_by_the_local_clock(site):
    hour = datetime.fromtimestamp(site.clock.now(), ZoneInfo(ZONE)).hour
    around_now = f"{(hour - 1) % 24:02}:00-{(hour + 2) % 24:02}:00"
    ana = {"quiet_hours": around_now, "addresses": {"mail": "ana@example.org"}}
    async with site.run(channels={"mail": scripted()}, recipients={"ana": ana}) as daemon:
        event = await daemon.send("Hello", to=["ana"])
        assert await daemon.fate(event, channel="mail") == ("held", "quiet_hours")


def test_a_zone_without_a_name_is_not_taken_for_utc(site):
    def check():
        command = [sys.executable, "-m", "daemon", "check", str(site.path)]
        env = os.environ | {"TZ": "PST8PDT,M3.2.0,M11.1.0"}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    site.configure()
    assert "server.timezone: is required" in (refused := check()).stdout + refused.stderr
    site.configure(server={"timezone": ZONE})
    assert (refused.returncode, check().returncode) == (1, 0)
