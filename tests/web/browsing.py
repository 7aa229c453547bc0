"""Steps that many browser tests share."""

from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

PEOPLE = {"ana": {"name": "Ana"}}
PUBLIC_URL = "http://notify.test"
HOSTILE = '<img src=x onerror="window.ran=1"></script><script>window.ran=1</script>'


def at(daemon, url):
    """A link under `PUBLIC_URL`, as a proxy would pass it on."""
    return url.replace(PUBLIC_URL, daemon.url)


async def sign_in(page, daemon, name="ana"):
    await page.goto(at(daemon, (await daemon.post(f"/v1/recipients/{name}/sessions"))["url"]))


async def open_settings(page, daemon, name="ana"):
    await sign_in(page, daemon, name)
    await page.locator("nav a").last.click()
    await expect(page.locator("#settings")).to_be_visible()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def unread(daemon):
    return (await daemon.get("/v1/recipients/ana/inbox/count"))["unread"]


async def assert_accessible(page, but=()):
    """No finding of axe-core in either colour scheme, and nothing wider than the window."""
    for scheme in ("dark", "light"):
        await page.emulate_media(color_scheme=scheme)
        found = (await Axe().run(page)).response["violations"]
        found = [each for each in found if each["id"] not in but]
        assert [(scheme, f["id"], [n["html"] for n in f["nodes"]]) for f in found] == []
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
