"""Changes made elsewhere show on the inbox page and in the widget, also after a failure."""

import re

import pytest
from playwright.async_api import expect

from tests.catalog.support import declare, saying
from tests.support.shop import example_shop
from tests.support.site import bearer, eventually
from tests.web.browsing import button, sign_in
from tests.web.inbox_steps import (
    ALERTS,
    KEYS,
    PEOPLE,
    allow,
    kept_address,
    row,
    titles,
    token_of,
)


@pytest.fixture
async def daemon(site):
    declare(site, {"asked": saying("Asked: {{ payload.what }}", actionable=True)})
    async with site.run(recipients=PEOPLE, keys=KEYS, routes=[ALERTS]) as daemon:
        yield daemon


async def test_every_change_of_an_item_shows_in_each_tab_and_the_widget(site, daemon, page):
    disk, queue = [await daemon.send(title, type="alert") for title in ("Disk", "Queue")]
    await daemon.send("Fan", type="alert")
    subject = {"type": "post", "id": "7"}
    await daemon.send(type="asked", payload={"what": "tea"}, subject=subject, to="ana")
    other, widget = await page.context.new_page(), await page.context.new_page()
    await sign_in(page, daemon)
    await other.goto(page.url)
    async with example_shop(daemon.url) as shop:
        await allow(site, daemon, shop)
        await widget.goto(shop)
        await button(widget, "Notifications, 4 unread").click()
    views = (page, other, widget)

    await daemon.post(f"/v1/events/{disk}/ack", headers=bearer(await token_of(daemon, "ben")))
    await daemon.post("/v1/events/cancel", {"ids": [queue]})
    await button(row(other, "Fan"), "Acknowledge").click()
    await daemon.put("/v1/subjects/post/7", {"data": {"what": "coffee"}})
    for view in views:
        await expect(view.locator(".outcome")).to_have_text(
            [
                re.compile("Acknowledged by you · ."),
                "Cancelled by the sender",
                re.compile("Acknowledged by Ben · ."),
            ]
        )
        await expect(button(view, "Acknowledge")).to_have_count(0)
        await expect(row(view, "Asked: coffee")).to_contain_text("Needs action")

    await daemon.put("/v1/subjects/post/7", {"resolved": True})
    for view in views:
        await expect(view.locator(".tag")).to_have_count(0)
    await daemon.put("/v1/subjects/post/7", {"hidden": True})
    await button(row(widget, "Fan"), "Archive").click()
    for view in views:
        await expect(titles(view)).to_have_text(["Queue", "Disk"])


async def test_pressing_acknowledge_too_late_does_not_look_like_success(daemon, page):
    event = await daemon.send("Disk", type="alert")
    await sign_in(page, daemon)

    async def cancel_first(route):
        await daemon.post("/v1/events/cancel", {"ids": [event]})
        await route.continue_()

    await page.route("**/ack", cancel_first)
    await button(page, "Acknowledge").click()
    await expect(page.locator(".outcome")).to_have_text("Cancelled by the sender")


@pytest.fixture
def address():
    with kept_address() as kept:
        yield kept


async def test_what_changed_during_a_restart_shows_after_it(site, address, page):
    async with site.run(server={"listen": address}, recipients=PEOPLE, routes=[ALERTS]) as daemon:
        event = await daemon.send("Disk", type="alert")
        await page.clock.install()
        await sign_in(page, daemon)
        await expect(button(page, "Acknowledge")).to_be_visible()
        await eventually(lambda: len(daemon.services.live_counts))
    await expect(page.get_by_role("alert")).to_contain_text("This list may be out of date.")

    async with site.run() as daemon:
        await daemon.post(f"/v1/events/{event}/ack")
        await page.clock.fast_forward(7000)
        await expect(page.locator(".outcome")).to_contain_text("Acknowledged through admin")
        await expect(page.get_by_role("alert")).to_have_count(0)
        await daemon.send("Live again", to="ana")
        await expect(titles(page)).to_have_text(["Live again", "Disk"])


async def test_a_request_that_hangs_times_out_and_is_made_again(daemon, page):
    # The test fires the page's timeouts itself, in place of waiting ten seconds.
    await page.add_init_script("""
        const timeouts = [];
        AbortSignal.timeout = (ms) => {
          const controller = new AbortController();
          if (ms <= 10000) timeouts.push(controller);
          return controller.signal;
        };
        window.timeOut = () => timeouts.splice(0).forEach((each) => each.abort());
    """)
    held = []

    async def hold(route):
        held.append(route)

    await daemon.send("First", to="ana")
    await sign_in(page, daemon)
    await expect(titles(page)).to_have_text(["First"])
    await page.route("**/v1/inbox?limit=50", hold)
    await daemon.send("Second", to="ana")
    await eventually(lambda: held)
    await page.evaluate("timeOut()")
    await expect(page.get_by_role("alert")).to_have_text(
        "The server cannot be reached. This list may be out of date."
    )

    # Another view does not wait for a request that hangs.
    await button(page, "Try again").click()
    await eventually(lambda: len(held) > 1)
    await button(page, "Unread").click()
    await expect(titles(page)).to_have_text(["Second", "First"])
    await expect(page.get_by_role("alert")).to_have_count(0)
