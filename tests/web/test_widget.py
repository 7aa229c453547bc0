"""<tidings-inbox> in the example application: another origin, with a strict CSP."""

import pytest
from playwright.async_api import expect

from tests.support.shop import SHOP, example_shop
from tests.support.site import eventually
from tests.web.browsing import HOSTILE, PUBLIC_URL, assert_accessible, button, sign_in, unread
from tests.web.inbox_steps import (
    ALERTS,
    KEYS,
    PEOPLE,
    allow,
    kept_address,
    titles,
    token_of,
)


@pytest.fixture
async def daemon(site):
    server = {"types_dir": str(SHOP / "types")}
    async with site.run(recipients=PEOPLE, keys=KEYS, server=server) as daemon:
        yield daemon


@pytest.fixture
async def shop(daemon):
    async with example_shop(daemon.url) as url:
        yield url


@pytest.fixture
async def allowed_shop(site, daemon, shop):
    await allow(site, daemon, shop)
    return shop


async def give_token(page, token):
    await page.locator("tidings-inbox").evaluate("(e, t) => e.setAttribute('token', t)", token)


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


async def test_an_expired_token_is_renewed_with_nothing_to_see(daemon, allowed_shop, page):
    await daemon.send("First", to="ana")
    await page.goto(allowed_shop)
    await button(page, "Notifications, 1 unread").click()
    await page.get_by_role("searchbox").focus()
    await page.locator(".row").evaluate("row => row.isTheSame = true")

    async with page.expect_response("**/token"):
        await daemon.advance(31 * 86400)
    await daemon.send("Second", to="ana")
    await expect(titles(page)).to_have_text(["Second", "First"])
    await expect(page.locator(".row").last).to_have_js_property("isTheSame", True)
    await expect(page.get_by_role("searchbox")).to_be_focused()
    await expect(page.get_by_role("dialog")).to_be_visible()


async def test_a_click_that_meets_an_ended_session_is_carried_out_after_renewal(
    daemon, allowed_shop, page
):
    await daemon.send("First", to="ana")
    await page.goto(allowed_shop)
    await button(page, "Notifications, 1 unread").click()

    async def end_the_session_first(route):
        await daemon.call("DELETE", "/v1/recipients/ana/sessions")
        await route.continue_()

    await page.route("**/read", end_the_session_first, times=1)
    await button(page, "Mark as read").click()
    await expect(button(page, "Mark as unread")).to_be_visible()


async def test_without_a_new_token_it_says_that_it_is_signed_out(daemon, allowed_shop, page):
    await daemon.send("For Ana", to="ana")
    await daemon.send("For Ben", to="ben")
    await page.clock.install()
    await page.route("**/token", lambda route: route.fulfill(status=401))
    await page.goto(allowed_shop)
    await button(page, "Notifications, 1 unread").click()
    async with page.expect_response("**/token"):
        await daemon.advance(31 * 86400)
    await page.clock.fast_forward(3000)
    await expect(button(page, "Notifications, signed out")).to_have_text("!")
    await expect(page.get_by_text("You are signed out")).to_be_visible()
    await expect(page.get_by_text("For Ana")).to_be_hidden()

    await give_token(page, await token_of(daemon, "ana"))
    await expect(page.get_by_text("For Ana")).to_be_visible()
    await give_token(page, await token_of(daemon, "ben"))
    await expect(titles(page)).to_have_text(["For Ben"])

    # The same for a token that never worked, when nothing is known of its person.
    await give_token(page, "")
    await expect(page.locator(".opener")).to_have_count(0)
    async with page.expect_response("**/token"):
        await give_token(page, "long-expired")
    await page.clock.fast_forward(3000)
    await expect(button(page, "Notifications, signed out")).to_be_visible()


async def test_six_widgets_in_two_windows_share_one_stream(daemon, allowed_shop, page):
    def has_one_stream():
        return len(daemon.services.live_counts) == 1

    other = await page.context.new_page()
    for each in (page, other):
        await each.goto(allowed_shop)
        await expect(button(each, "Notifications")).to_be_visible()
        await each.locator("tidings-inbox").evaluate("e => e.after(e.cloneNode(), e.cloneNode())")
        await expect(button(each, "Notifications")).to_have_count(3)
    await daemon.send("One", to="ana")
    for each in (page, other):
        await expect(button(each, "Notifications, 1 unread")).to_have_count(3)
    await eventually(has_one_stream)

    await page.goto("about:blank")
    await daemon.send("Two", to="ana")
    await expect(button(other, "Notifications, 2 unread")).to_have_count(3)
    await eventually(has_one_stream)


@pytest.mark.parametrize("missing", ["**/app/widget.js*", "**/lib/feed.js", "**/v1/me"])
async def test_it_appears_once_the_daemon_is_back(daemon, allowed_shop, page, missing):
    async def answer(route):
        await (route.abort() if is_down else route.continue_())

    is_down = True
    await daemon.send("Waiting", to="ana")
    await page.clock.install()
    await page.route(missing, answer)
    async with page.expect_event("requestfailed"):
        await page.goto(allowed_shop)
    is_down = False
    await page.clock.fast_forward(5000)
    await expect(button(page, "Notifications, 1 unread")).to_be_visible()


async def test_a_returning_browser_has_the_loader_while_the_daemon_is_down(site, page):
    with kept_address() as address:
        async with example_shop(f"http://{address}") as shop:
            site.configure(server={"listen": address}, web={"allow_origins": [shop]})
            async with site.run(recipients=PEOPLE, keys=KEYS) as daemon:
                token = await token_of(daemon, "ana")
                await page.goto(shop)
                await expect(button(page, "Notifications")).to_be_visible()
                await page.goto("about:blank")
            async with page.expect_console_message(lambda message: "cannot load" in message.text):
                await page.goto(shop)
            async with site.run():
                await give_token(page, token)
                await expect(button(page, "Notifications")).to_be_visible()


async def test_the_dropdown_searches_archives_and_shows_all_of_a_long_body(
    site, daemon, allowed_shop, new_page
):
    site.configure(server={"public_url": PUBLIC_URL})
    await daemon.post("/v1/reload")
    lines = "\n".join(f"line {number}" for number in range(30))
    action = {"label": "Track", "url": "/track/7"}
    await daemon.send("Échec", body=lines, url="/orders/7", actions=[action], to="ana")
    await daemon.send("Other", body="Short", to="ana")
    page = await new_page(viewport={"width": 360, "height": 640})
    await page.goto(allowed_shop)
    await button(page, "Notifications, 2 unread").click()
    for name, path in (("Échec", "/orders/7"), ("Track", "/track/7")):
        link = page.get_by_role("link", name=name)
        await expect(link).to_have_attribute("href", allowed_shop + path)

    await page.get_by_role("searchbox").fill("echec")
    await expect(titles(page)).to_have_text(["Échec"])
    await button(page, "Show more").press("Enter")
    await expect(button(page, "Show less")).to_be_focused()
    assert await page.locator(".body").evaluate("e => e.scrollHeight === e.clientHeight")

    await button(page, "Archive").press("Enter")
    await expect(page.get_by_text("Nothing matches")).to_be_visible()
    await assert_accessible(page)
    await button(page, "Undo").click()
    await expect(button(page, "Notifications, 2 unread")).to_be_visible()


async def test_an_origin_that_is_not_allowed_gets_no_bell(shop, page):
    async with page.expect_console_message(lambda message: "web.allow_origins" in message.text):
        await page.goto(shop)
    assert await page.evaluate("customElements.get('tidings-inbox')") is None


async def test_an_alert_is_acknowledged_in_the_widget_or_inbox(site, daemon, allowed_shop, page):
    site.configure(routes=[ALERTS])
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


async def test_in_a_short_window_marking_keeps_the_focus_and_a_slow_token_hides_the_items(
    site, daemon, allowed_shop, new_page
):
    site.configure(tenants={"default": {"base_url": "https://app.test/shop"}})
    await daemon.post("/v1/reload")
    await daemon.send("For Ana", url="/orders/7", to=["ana"])
    page = await new_page(viewport={"width": 700, "height": 340})
    await page.goto(allowed_shop)
    await button(page, "Notifications, 1 unread").click()
    await expect(page.locator(".title")).to_have_attribute("href", "https://app.test/shop/orders/7")
    await page.locator(".mark-read").press("Enter")
    await expect(page.locator(".mark-unread")).to_be_focused()
    assert await page.locator(".list").evaluate("e => e.clientHeight >= e.scrollHeight")
    await page.route("**/v1/me", lambda route: None)
    await give_token(page, "someone-elses")
    await expect(page.locator(".content")).to_have_css("opacity", "0")
    await page.unroute_all(behavior="ignoreErrors")
