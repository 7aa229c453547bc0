"""A key's `rate` and `burst`."""

import asyncio
import smtplib

import pytest

from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup
from tests.compat.support import free_port
from tests.support.people import reload
from tests.support.site import bearer

TOKEN = "the-script-token"
EVENT = {"title": "Hi", "to": []}


def key(**settings):
    return {"script": {"token": TOKEN, "rate": "2/1m"} | settings}


async def post(daemon, path="/v1/events", body=EVENT, **headers):
    return await daemon.http.post(path, json=body, headers=bearer(TOKEN) | headers)


async def statuses(daemon, count):
    return [(await post(daemon)).status_code for _ in range(count)]


async def test_past_its_burst_a_key_is_told_when_to_come_back(site):
    async with site.run(keys=key(burst=3)) as daemon:
        assert await statuses(daemon, 3) == [202] * 3
        refused = await post(daemon)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "30")
        assert "2/1m (keys.script.rate)" in refused.json()["detail"]
        await daemon.publish(**EVENT)  # Another key has its own.
        await daemon.advance(30)
        assert await statuses(daemon, 2) == [202, 429]
        await daemon.advance(3600)
        assert await statuses(daemon, 4) == [202, 202, 202, 429]
    assert site.query("SELECT count(*) FROM events WHERE publisher = 'script'") == [(7,)]


async def test_it_outlasts_a_restart_and_follows_a_reload(site):
    async with site.run(keys=key()) as daemon:
        assert await statuses(daemon, 3) == [202, 202, 429]
    async with site.run() as daemon:
        assert await statuses(daemon, 1) == [429]
        await reload(site, daemon, keys=key(rate="100/s"))
        await daemon.advance(1)
        assert await statuses(daemon, 3) == [202] * 3


async def test_each_event_of_a_batch_counts_and_nothing_that_is_refused_does(site):
    async with site.run(keys=key(burst=30)) as daemon:
        too_long = await post(daemon, "/v1/events/batch", [EVENT] * 31)
        assert (too_long.status_code, "split the batch" in too_long.text) == (429, True)
        assert (await post(daemon, body=EVENT | {"channels": ["nowhere"]})).status_code == 422
        for count, status in [(25, 202), (25, 429), (5, 202), (1, 429)]:
            assert (await post(daemon, "/v1/events/batch", [EVENT] * count)).status_code == status


async def test_the_repeat_of_an_accepted_request_gets_its_answer_all_the_same(site):
    async with site.run(keys=key(burst=1)) as daemon:
        first, again = [await post(daemon, **{"Idempotency-Key": "a"}) for _ in range(2)]
    assert (again.status_code, again.json()) == (202, first.json())


async def test_it_holds_on_every_way_in(site):
    def send_mail():
        with smtplib.SMTP("127.0.0.1", port, "localhost") as client:
            client.login("anyone", TOKEN)
            client.sendmail("a@example.org", "b@example.org", "Subject: Hi\r\n\r\nText")

    port, said = free_port(), {"message": "a", "body": "a", "text": "a", "topic": "a"}
    async with site.run(keys=key(burst=1), smtp={"listen": f"127.0.0.1:{port}"}) as daemon:
        await asyncio.to_thread(send_mail)
        with pytest.raises(
            smtplib.SMTPDataError, match=r"451, b'4\.7\.1 this key is over its rate"
        ):
            await asyncio.to_thread(send_mail)
        inbound = [f"/v1/inbound/{name}" for name in ("alertmanager", "grafana", "mail")]
        slack = [f"/services/{TOKEN}", f"/hooks/{TOKEN}"]
        for path in ("/", "/topic", "/message", "/notify", *slack, *inbound):
            refused = await post(daemon, path, said)
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "30"), path


@pytest.mark.sqlite_only
def test_a_burst_needs_a_rate(site):
    site.configure(keys={"script": {"token": TOKEN, "burst": 5}})
    with pytest.raises(ConfigError, match="burst needs a rate"):
        load_setup(site.path, Diagnostics())
