"""The link at the foot of a message."""

import httpx
import pytest

from tests.support.scripted import scripted
from tests.web.browsing import PUBLIC_URL, at

PREFERENCES = "/v1/recipients/ana/preferences"
ONE_CLICK = {"List-Unsubscribe": "One-Click"}
TYPE = scripted()["type"].lower()
TYPES = """
[category]
key = "shop"
[types."shop.paid"]
label = { en = "Payments", fr = "Paiements <b>" }
text.en = { title = "Paid" }
"""


@pytest.fixture
async def daemon(site):
    (site.folder / "types").mkdir()
    (site.folder / "types/shop.toml").write_text(TYPES)
    async with site.run(
        server={"types_dir": "types", "public_url": PUBLIC_URL},
        channels={"mail": scripted()},
        recipients={"ana": {"language": "fr", "addresses": {"mail": "ana@example.org"}}},
    ) as daemon:
        yield daemon


@pytest.fixture
async def url(daemon, providers):
    await daemon.send(type="shop.paid", to=["ana"])
    return at(daemon, providers["mail"].sent[0].message.unsubscribe_url)


@pytest.fixture
async def client():
    async with httpx.AsyncClient(trust_env=False) as client:
        yield client


async def test_get_says_what_would_stop_in_the_persons_language(daemon, url, client):
    response = await client.get(url)
    assert "Paiements &lt;b&gt;" in response.text
    assert "Se désabonner</button>" in response.text
    assert response.headers["referrer-policy"] == "no-referrer"
    assert await daemon.get(PREFERENCES) == {}


@pytest.mark.parametrize(
    "body", [{"data": ONE_CLICK}, {"files": {"List-Unsubscribe": (None, "One-Click")}}]
)
async def test_post_stops_that_type_on_that_kind_of_channel_only(daemon, url, client, body):
    response = await client.post(url, **body)
    assert (response.status_code, dict(response.cookies)) == (200, {})
    event = await daemon.send(type="shop.paid", to=["ana"])
    assert await daemon.fate(event, channel="mail") == ("skipped", "preference")
    assert await daemon.fate(event, channel="inbox") == ("sent", "stored")


@pytest.mark.parametrize(
    ("before", "after"),
    [(True, {TYPE: False}), (False, False), ({"tg": False}, {"tg": False, TYPE: False})],
)
async def test_other_choices_are_kept(daemon, url, client, before, after):
    await daemon.put(PREFERENCES, {"shop.paid": before, "other.*": False})
    await client.post(url, data=ONE_CLICK)
    assert await daemon.get(PREFERENCES) == {"shop.paid": after, "other.*": False}


async def test_it_can_be_undone_without_signing_in(daemon, url, client):
    assert f"{httpx.URL(url).path}/undo" in (await client.post(url, data=ONE_CLICK)).text
    await client.post(f"{url}/undo")
    assert await daemon.get(PREFERENCES) == {}


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_damaged_token_is_a_page_that_says_so(daemon, url, client, method):
    for damaged in (url[:-1], f"{url}é", f"{daemon.url}/app/unsubscribe/x"):
        response = await client.request(method, damaged)
        assert (response.status_code, "This link does not work" in response.text) == (404, True)
    assert await daemon.get(PREFERENCES) == {}


async def test_the_reopened_link_says_whose_it_is_and_offers_undo(daemon, url, client):
    await client.post(url, data=ONE_CLICK)
    page = (await client.get(url)).text
    assert "destiné à ana" in page
    assert "/undo" in page
    await client.post(f"{url}/undo")
    assert "Se désabonner</button>" in (await client.get(f"{url}/undo")).text


@pytest.mark.parametrize(
    "before", [{"shop.paid": {TYPE: False}}, {"*": {TYPE: False}, "shop.paid": {"mail": "on"}}]
)
async def test_undo_after_the_mail_programs_own_click_restores_all(
    daemon, providers, client, before
):
    await daemon.send("Untyped", to=["ana"])
    url = at(daemon, providers["mail"].sent[0].message.unsubscribe_url)
    await daemon.put(PREFERENCES, before)
    for _ in range(2):
        await client.post(url, data=ONE_CLICK)
    event = await daemon.send(type="shop.paid", to=["ana"])
    assert await daemon.fate(event, channel="mail") == ("skipped", "preference")
    for _ in range(2):
        await client.post(f"{url}/undo")
        assert await daemon.get(PREFERENCES) == before


async def test_what_is_queued_is_not_sent_after_it(daemon, url, client, providers):
    await daemon.post("/v1/channels/mail/pause")
    event = await daemon.send(type="shop.paid", to=["ana"])
    await client.post(url, data=ONE_CLICK)
    await daemon.post("/v1/channels/mail/resume")
    await daemon.settle()
    assert await daemon.fate(event, channel="mail") == ("skipped", "preference")


async def test_an_undone_link_offers_no_undo_of_a_later_choice(daemon, url, client):
    await client.post(url, data=ONE_CLICK)
    await client.post(f"{url}/undo")
    await daemon.put(PREFERENCES, {"shop.paid": False})
    assert "/undo" not in (await client.get(url)).text
