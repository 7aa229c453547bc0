"""How the inbox page shows an item's time, text and links."""

from datetime import datetime

import pytest
from playwright.async_api import expect

from tests.web.browsing import PUBLIC_URL, sign_in
from tests.web.inbox_steps import PEOPLE, row, titles

ZONE = "America/Los_Angeles"


def links_in(page):
    return page.locator("#feed a").evaluate_all("links => links.map((link) => link.href)")


@pytest.mark.parametrize(("ana", "browsers_zone"), [({"timezone": ZONE}, "UTC"), ({}, ZONE)])
async def test_days_are_those_of_the_readers_calendar(site, new_page, ana, browsers_zone):
    page = await new_page(timezone_id=browsers_zone)
    times = ["2031-03-07T23:00-08:00", "2031-03-08T23:00-08:00", "2031-03-09T05:00-07:00"]
    async with site.run(recipients={"ana": ana}) as daemon:
        for time in times:
            daemon.clock.set_wall(datetime.fromisoformat(time).timestamp())
            await daemon.send(time, to="ana")
        await page.clock.set_fixed_time(datetime.fromisoformat("2031-03-09T08:00-07:00"))
        await sign_in(page, daemon)
        await expect(page.locator("time")).to_have_text(["3 hr. ago", "Yesterday", "2 days ago"])


async def test_plain_urls_are_links_and_a_text_without_a_title_shows_once(site, page):
    long = "A sentence that goes on for longer than any title would. " * 3
    async with site.run(recipients=PEOPLE) as daemon:
        plain = "See https://a.test/x_(y), (https://b.test/?q=1) or https://c.test/文。http://"
        await daemon.send("Plain", body=plain, to="ana")
        marked = "https://d.test. `https://code.test` [https://e.test](https://f.test)"
        await daemon.send("Marked", body=marked, format="markdown", to="ana")
        await daemon.send(body=long, url="https://g.test", to="ana")
        await daemon.send(body="First line\nSecond line", to="ana")
        await daemon.send(body="Only line", to="ana")
        await sign_in(page, daemon)
        await expect(page.locator(".words")).to_contain_text(["Only line", "Plain"])
        texts = await page.locator(".words").all_text_contents()
        assert texts[:3] == ["Only line", "First line\nSecond line", long]
        await expect(row(page, "Plain").locator(".body")).to_have_text(plain)
        assert await links_in(page) == [
            "https://g.test/",
            "https://d.test/",
            "https://f.test/",
            "https://a.test/x_(y)",
            "https://b.test/?q=1",
            "https://c.test/%E6%96%87",
        ]


@pytest.mark.parametrize("server", [{}, {"public_url": PUBLIC_URL}])
async def test_a_path_is_a_link_only_once_the_application_has_an_address(site, page, server):
    async with site.run(recipients=PEOPLE, server=server) as daemon:
        action = {"label": "Track", "url": "/track"}
        fields = {"body": "[Bill](/bill)", "format": "markdown", "actions": [action]}
        await daemon.send("Order", url="/app/orders/7", to="ana", **fields)
        await sign_in(page, daemon)
        await expect(page.locator(".body")).to_have_text("Bill")
        assert await links_in(page) == []

        site.configure(tenants={"default": {"base_url": "https://shop.test"}})
        await daemon.post("/v1/reload")
        await page.reload()
        await expect(titles(page)).to_have_text(["Order"])
        paths = ["/app/orders/7", "/bill", "/track"]
        assert await links_in(page) == [f"https://shop.test{path}" for path in paths]
