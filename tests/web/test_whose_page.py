"""A recipient's page names its person, and stops when the browser becomes someone else's."""

import pytest
from playwright.async_api import expect

from tests.web.browsing import assert_accessible, at, button, open_settings, sign_in


@pytest.fixture
async def daemon(site):
    async with site.run(recipients={"ana": {"name": "Ana"}, "ben": {"name": "Ben"}}) as daemon:
        await daemon.send("For both", to=["ana", "ben"])
        yield daemon


async def test_old_tabs_notice_by_themselves_that_someone_else_has_signed_in(daemon, page):
    settings, newest = await page.context.new_page(), await page.context.new_page()
    await open_settings(settings, daemon)
    await page.goto(daemon.url)
    await expect(page.get_by_text("For both")).to_be_visible()
    for old in (page, settings):
        await expect(old.locator("#person bdi")).to_have_text("Ana")

    await sign_in(newest, daemon, "ben")
    for old in (page, settings):
        await expect(old.get_by_role("heading")).to_have_text("Someone else has signed in")
        await expect(old.get_by_role("button")).to_have_count(0)
    await expect(page.get_by_text("For both")).to_be_hidden()
    await assert_accessible(page)
    await page.get_by_role("link", name="Continue as Ben").click()
    await expect(page.locator("#person bdi")).to_have_text("Ben")


async def test_an_old_tab_that_has_not_noticed_changes_nothing(daemon, page):
    held = []

    async def hold(route):
        held.append(route)

    await page.route("**/v1/inbox/stream*", hold)
    await sign_in(page, daemon)
    await expect(page.get_by_text("For both")).to_be_visible()
    await page.route("**/v1/inbox?*", hold)
    # The cookie changes, and no page of Ben's is opened.
    link = (await daemon.post("/v1/recipients/ben/sessions"))["url"]
    await page.context.request.get(at(daemon, link))

    await button(page, "Mark all as read").click()
    await expect(page.get_by_role("heading")).to_have_text("Someone else has signed in")
    for name in ("ana", "ben"):
        assert (await daemon.get(f"/v1/recipients/{name}/inbox/count"))["unread"] == 1
