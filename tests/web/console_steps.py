"""Steps that the console's browser tests share."""

from playwright.async_api import expect

from tests.web.browsing import at, button

PHONE = {"width": 360, "height": 640}


async def open_console(page, daemon, view=""):
    await page.goto(at(daemon, (await daemon.post("/v1/console/sessions"))["url"]))
    await expect(page.locator("#state .pill")).to_be_visible()
    if view:
        await go(page, view)


async def go(page, view):
    await page.evaluate("view => { location.hash = `#/${view}` }", view)


async def refresh(page):
    """Have the page fetch now, as on coming back to its tab, rather than within two seconds."""
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


async def confirm(page, label):
    await button(page.locator("#confirm"), label).click()


def row(page, list_id, text):
    return page.locator(f"#{list_id} .entry", has_text=text)


async def expect_toast(page, text):
    await expect(page.locator("#toast")).to_contain_text(text)
