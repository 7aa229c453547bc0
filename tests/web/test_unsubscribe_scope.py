"""Which channels and types an unsubscribe link stops, with real mail."""

import html
import re

import httpx
import pytest

from daemon.catalog.signing import Purpose
from daemon.testing.smtp import SmtpStandIn
from tests.catalog.support import declare, saying
from tests.web.browsing import PUBLIC_URL, at

PREFERENCES = "/v1/recipients/ana/preferences"
OFF = {"email": False}


@pytest.fixture
async def smtp():
    async with SmtpStandIn() as stand_in:
        yield stand_in


@pytest.fixture
async def daemon(site, smtp):
    site.configure(server={"public_url": PUBLIC_URL})
    declare(site, {"recall": saying("Recalled", label="Recalls", mandatory=True)})
    async with site.run(
        channels={"mail": smtp.settings | {"fallback": "spare"}, "spare": smtp.settings},
    ) as daemon:
        ana = {"addresses": {"email": "ana@example.org"}, "timezone": "UTC"}
        await daemon.put("/v1/recipients/ana", ana)
        yield daemon


@pytest.fixture
async def client():
    async with httpx.AsyncClient(trust_env=False) as client:
        yield client


@pytest.fixture
def link_of(daemon, smtp):
    """The link in the one mail that events of these types become."""

    async def mail(*types):
        await daemon.put("/v1/recipients/ana", {"quiet_hours": quiet_now(daemon)})
        for name in types:
            await daemon.publish("Hello", type=name, to=["ana"], channels=["mail"])
        await daemon.put("/v1/recipients/ana", {"quiet_hours": None})
        await smtp.wait_until(lambda: smtp.received)
        await daemon.settle()
        [received] = smtp.received
        return at(daemon, re.search(r"List-Unsubscribe: <(.*?)>", received.raw.decode())[1])

    return mail


def quiet_now(daemon):
    hour = int(daemon.clock.now() // 3600)
    return f"{(hour - 1) % 24:02}:00-{(hour + 2) % 24:02}:00"


def undo_url(daemon, page):
    return daemon.url + html.unescape(re.search(r'action="(.*?/undo.*?)"', page.text)[1])


async def mail_reasons(daemon, name):
    event = await daemon.send("Again", type=name, to=["ana"], channels=["mail", "spare"])
    return {delivery["reason"] for delivery in await daemon.deliveries(event)}


async def test_it_stops_every_mail_channel_until_it_is_undone(daemon, link_of, client):
    page = await client.post(await link_of("news"))
    assert "You no longer get these by Email" in page.text
    assert await mail_reasons(daemon, "news") == {"preference"}
    await client.post(undo_url(daemon, page))
    assert await daemon.get(PREFERENCES) == {}


async def test_an_old_link_of_a_channel_that_was_renamed_since_still_stops_mail(daemon, client):
    signer = daemon.services.current.identity.signer
    token = signer.sign(Purpose.UNSUBSCRIBE, "default", "ana", "old-relay", "news")
    page = await client.post(f"{daemon.url}/app/unsubscribe/{token}")
    assert await mail_reasons(daemon, "news") == {"preference"}
    await client.post(undo_url(daemon, page))
    assert await daemon.get(PREFERENCES) == {}


async def test_undo_keeps_what_was_off_before(daemon, link_of, client):
    link, before = await link_of("a", "b", "c"), {"a": {"mail": False}, "b": OFF}
    await daemon.put(PREFERENCES, before)
    await client.post(undo_url(daemon, await client.post(link)))
    assert await daemon.get(PREFERENCES) == before


async def test_undo_works_after_the_mail_programs_own_click(daemon, link_of, client):
    link = await link_of("news")
    await client.post(link)
    await client.post(undo_url(daemon, await client.post(link)))
    assert await daemon.get(PREFERENCES) == {}


@pytest.mark.slow
@pytest.mark.parametrize("count", [8, 100])
async def test_it_stops_every_type_of_a_digest(daemon, link_of, client, count):
    types = [f"report.number-{n}" for n in range(count)]
    page = await client.post(await link_of(*types))
    assert await daemon.get(PREFERENCES) == dict.fromkeys(types, OFF)
    assert "keep coming" not in page.text


@pytest.mark.slow
async def test_it_says_so_if_the_digest_has_left_history(daemon, link_of, client):
    link = await link_of(*(f"report.number-{n}" for n in range(100)))
    await daemon.advance(31 * 86400)
    assert "They may keep coming" in (await client.post(link)).text
    assert (await daemon.get(PREFERENCES))["report.number-0"] == OFF


async def test_it_stops_the_untyped_events_of_a_digest_too(daemon, link_of, client):
    page = await client.post(await link_of("news", None))
    assert "All notifications" in page.text
    assert await mail_reasons(daemon, None) == await mail_reasons(daemon, "news") == {"preference"}


@pytest.mark.parametrize("types", [("news", "recall"), (None,)])
async def test_it_names_the_mandatory_types_that_keep_coming(link_of, client, types):
    page = await client.post(await link_of(*types))
    assert "Recalls" in page.text.partition("will keep coming")[2]
