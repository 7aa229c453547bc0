"""The pages behind a message's links, and a used sign-in link."""

import httpx
import pytest
from playwright.async_api import expect

from tests.questions.support import YES_NO
from tests.support.scripted import scripted_editor
from tests.web.browsing import PUBLIC_URL, assert_accessible, at

ROUTES = [{"types": "disk", "to": "ana", "escalate": [{"after": "1h", "to": "ana"}]}]


@pytest.fixture
async def daemon(site):
    async with site.run(
        server={"public_url": PUBLIC_URL},
        channels={"mail": scripted_editor()},
        recipients={"ana": {"name": "Ana", "addresses": {"mail": "ana@example.org"}}},
        routes=ROUTES,
    ) as daemon:
        yield daemon


@pytest.mark.parametrize(
    ("ending", "title"),
    [("ack", "Acknowledged"), ("resolve", "This is resolved"), ("cancel", "This was cancelled")],
)
async def test_an_earlier_messages_link_says_how_its_alert_has_ended(
    daemon, providers, ending, title
):
    first = await daemon.send("Full", type="disk", alert={"key": "sda"})
    await daemon.advance(60)
    await daemon.send("Fuller", type="disk", alert={"key": "sda"})
    if ending == "cancel":
        await daemon.post("/v1/events/cancel", {"ids": [first]})
    else:
        await daemon.post(f"/v1/alerts/sda/{ending}")
    await daemon.advance(60)
    async with httpx.AsyncClient(trust_env=False) as client:
        page = await client.get(at(daemon, providers["mail"].sent[0].message.acknowledgement.url))
    assert f"<h1>{title}</h1>" in page.text
    assert "<button" not in page.text


async def test_each_names_its_person_and_is_accessible_on_a_phone(daemon, providers, new_page):
    await daemon.send("Full", type="disk")
    await daemon.send("Deploy?", to="ana", actions=YES_NO)
    alert, question = (each.message for each in providers["mail"].sent)
    page = await new_page(viewport={"width": 360, "height": 640})
    sign_in = (await daemon.post("/v1/recipients/ana/sessions"))["url"]
    await page.goto(at(daemon, sign_in))
    for url in (alert.unsubscribe_url, alert.acknowledgement.url, question.buttons[0].url, sign_in):
        await page.goto(at(daemon, url))
        await expect(page.locator("main")).to_contain_text("Ana")
        await assert_accessible(page)
