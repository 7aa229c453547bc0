"""<tidings-inbox> in the example application: another origin, with a strict CSP."""

import asyncio
import sys
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.support.site import eventually
from tests.web.browsing import HOSTILE, PEOPLE, button, sign_in, unread

EXAMPLE = Path(__file__).parents[2] / "examples/embed/app.py"


@pytest.fixture
async def daemon(site):
    keys = {"shop": {"token": "the-shop-token", "role": "app"}}
    async with site.run(recipients=PEOPLE, keys=keys) as daemon:
        yield daemon


@pytest.fixture
async def shop(daemon):
    env = {"TIDINGS_URL": daemon.url, "TIDINGS_TOKEN": "the-shop-token", "PORT": "0"}
    process = await asyncio.create_subprocess_exec(
        sys.executable, EXAMPLE, env=env, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield (await process.stdout.readline()).decode().strip()
    finally:
        process.terminate()
        await process.communicate()


@pytest.fixture
async def allowed_shop(site, daemon, shop):
    site.configure(web={"allow_origins": [shop]})
    await daemon.post("/v1/reload")
    return shop


async def test_the_bell_rings_and_its_dropdown_works(daemon, allowed_shop, page):
    await daemon.send(HOSTILE, body=HOSTILE, to=["ana"])
    await page.goto(allowed_shop)
    await expect(button(page, "Notifications, 1 unread")).to_be_visible()
    await button(page, "Place an order").click()
    await button(page, "Notifications, 2 unread").press("Enter")
    await expect(page.locator(".title")).to_have_text(["Your order is on its way", HOSTILE])
    await expect(page.get_by_role("dialog")).to_be_in_viewport(ratio=1)
    await expect(page.locator(".badge")).to_have_css("background-color", "rgb(91, 60, 196)")

    await button(page, "Mark all as read").click()
    await expect(page.locator(".badge")).to_be_hidden()
    assert await unread(daemon) == 0
    await page.keyboard.press("Escape")
    await expect(page.get_by_role("dialog")).to_be_hidden()


async def test_a_broken_stream_comes_back_with_a_new_ticket(allowed_shop, page):
    streams = []

    async def cut(route):
        streams.append(route.request.url)
        await route.abort()

    async def has_tried_again():
        await page.clock.fast_forward(7000)
        return len(streams) > 1

    await page.clock.install()
    await page.route("**/v1/inbox/stream?*", cut)
    await page.goto(allowed_shop)
    await eventually(has_tried_again)
    assert streams[0] != streams[1]


async def test_the_application_hears_of_an_ended_session_and_renews_it(daemon, allowed_shop, page):
    await page.add_init_script("addEventListener('tidings-expired', () => window.expired = true)")
    await page.goto(allowed_shop)
    await expect(button(page, "Notifications")).to_be_visible()
    await daemon.call("DELETE", "/v1/recipients/ana/sessions")
    await button(page, "Notifications").click()
    await expect(page.get_by_text("Your session has ended")).to_be_visible()
    assert await page.evaluate("window.expired")

    token = (await daemon.post("/v1/recipients/ana/sessions"))["token"]
    await page.locator("tidings-inbox").evaluate("(e, t) => e.setAttribute('token', t)", token)
    await daemon.send("Back", to=["ana"])
    await expect(button(page, "Notifications, 1 unread")).to_be_visible()


async def test_an_origin_that_is_not_allowed_gets_no_bell(shop, page):
    async with page.expect_console_message(lambda message: "web.allow_origins" in message.text):
        await page.goto(shop)
    assert await page.evaluate("customElements.get('tidings-inbox')") is None


async def test_an_alert_is_acknowledged_in_the_widget_or_inbox(site, daemon, allowed_shop, page):
    escalate = [{"after": "10m", "to": ["group:leads"]}]
    site.configure(routes=[{"types": "alert", "to": "ana", "escalate": escalate}])
    await daemon.post("/v1/reload")
    older, newer = [await daemon.send("Down", type="alert") for _ in range(2)]

    async def acknowledged_by():
        return [(await daemon.get(f"/v1/events/{e}"))["acknowledged_by"] for e in (older, newer)]

    await page.goto(allowed_shop)
    await button(page, "Notifications, 2 unread").click()
    await button(page, "Acknowledge").first.click()
    await expect(button(page, "Acknowledge")).to_have_count(1)
    assert await acknowledged_by() == [None, "ana"]

    await sign_in(page, daemon)
    await button(page, "Acknowledge").click()
    await expect(page.locator("#summary")).to_have_text("You are all caught up")
    assert await acknowledged_by() == ["ana", "ana"]
