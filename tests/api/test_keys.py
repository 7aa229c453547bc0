"""Rotating a key, and seeing which tokens are used or refused."""

from datetime import datetime

import pytest

from tests.support.people import HOUR, reload, run_with_people
from tests.support.site import bearer

OLD, NEW = bearer("the-old-token"), bearer("the-new-token")


async def shop(daemon):
    [key] = [each for each in (await daemon.get("/v1/keys"))["items"] if each["name"] == "shop"]
    return key


def at(daemon, moment):
    return datetime.fromisoformat(moment).timestamp() - daemon.clock.now()


async def test_a_key_rotates_without_losing_its_events(site):
    async with run_with_people(site, keys={"shop": {"token": "the-old-token"}}) as daemon:
        assert (await shop(daemon))["last_used_at"] is None
        later = daemon.clock.now() + 9 * HOUR
        event = await daemon.send("Later", to="ana", send_at=later, headers=OLD)
        both = {"token": "the-new-token", "old_token": "the-old-token"}
        await reload(site, daemon, keys={"shop": both})
        assert (await shop(daemon))["token_last_used_at"] is None
        await daemon.advance(HOUR)
        cancelled = await daemon.post("/v1/events/cancel", {"ids": [event]}, headers=NEW)
        assert cancelled == {"cancelled": 2}
    async with site.run() as daemon:
        key = await shop(daemon)
        assert at(daemon, key["old_token_last_used_at"]) == pytest.approx(-HOUR, abs=0.01)
        assert at(daemon, key["last_used_at"]) == pytest.approx(0, abs=0.01)
        assert await daemon.get(f"/v1/events/{event}", headers=OLD)
        assert "the-" not in (await daemon.http.get("/v1/keys")).text
        await reload(site, daemon, keys={"shop": {"token": "the-new-token"}})
        assert (await daemon.http.get("/v1/events", headers=OLD)).status_code == 401


async def test_uses_are_saved_together_and_not_for_each_request(site):
    async with site.run(keys={"shop": {"token": "the-new-token"}}) as daemon:
        await daemon.http.post("/topic", content="Hello", headers=NEW)
        assert (await shop(daemon))["last_used_at"]
        assert site.query("SELECT * FROM key_uses") == []
        await daemon.advance(60)
        assert site.query("SELECT name FROM key_uses ORDER BY 1") == [("admin",), ("shop",)]


async def test_refused_tokens_are_counted_and_logged_once_a_minute(site, capfd):
    async with site.run() as daemon:
        for _ in range(5):
            await daemon.http.get("/v1/events", headers=bearer("a-wrong-token"))
        await daemon.http.post("/topic", content="x", auth=("user", "a-wrong-token"))
        await daemon.http.get("/v1/events", headers={"Authorization": ""})
        await daemon.advance(60)
        await daemon.http.get("/v1/events", headers=bearer("a-wrong-token"))
        assert (await daemon.get("/v1/status"))["refused_tokens"] == 7
        metrics = (await daemon.http.get("/metrics")).text
        assert 'tidings_refused_tokens_total{way="api"} 6.0' in metrics
    log = capfd.readouterr().err
    assert [
        line.partition("token refused ")[2] for line in log.splitlines() if "refused " in line
    ] == [
        "way=api client=127.0.0.1",
        "way=compat client=127.0.0.1",
        "way=api client=127.0.0.1 more_since_last=4",
    ]
    assert "a-wrong-token" not in log
