"""Files and buttons in a real browser: the inbox, the answer page, and what a file may not do."""

from playwright.async_api import expect

from tests.questions.support import LOGS, YES_NO, ask, state
from tests.support.files import PNG, inline
from tests.support.providers import links_in, run_with_providers
from tests.web.browsing import HOSTILE, button, sign_in

PAGE = b"<script>localStorage.ran = 1</script>"


async def test_the_inbox_shows_an_image_and_downloads_all_else(site, page):
    files = [inline("cam.png", PNG), inline("<b>a.html", PAGE, "text/html")]
    files.append(inline("a.svg", b"<svg xmlns='http://www.w3.org/2000/svg'>%b</svg>" % PAGE))
    async with run_with_providers(site) as daemon:
        await daemon.send("Gate", to="ana", channels="inbox", attachments=files)
        await sign_in(page, daemon)
        await expect(page.get_by_alt_text("cam.png")).to_have_js_property("naturalWidth", 3)
        for name in ("<b>a.html", "a.svg"):
            async with page.expect_download() as started:
                await page.get_by_role("link", name=name).click()
            assert PAGE in (await (await started.value).path()).read_bytes()
        assert await page.evaluate("localStorage.ran") is None


async def test_an_answer_in_one_inbox_shows_in_the_other(site, new_page):
    ana, ben = await new_page(), await new_page(viewport={"width": 320, "height": 600})
    async with run_with_providers(site) as daemon:
        event = await ask(daemon, actions=[YES_NO[0], {"id": "no", "label": HOSTILE[:60]}, LOGS])
        await sign_in(ana, daemon)
        await sign_in(ben, daemon, "ben")
        await expect(button(ben, HOSTILE[:60])).to_be_visible()
        assert await ben.evaluate("document.documentElement.scrollWidth") == 320
        await button(ana, "Yes").press("Enter")
        for page in (ana, ben):
            await expect(page.get_by_text("Ana answered: Yes")).to_be_visible()
            await expect(button(page, "Yes")).to_have_count(0)
            await expect(page.get_by_role("link", name="Logs")).to_have_attribute(
                "href", LOGS["url"]
            )
        assert await state(daemon, event) == ("answered", "yes", "ana")


async def test_a_mails_button_opens_a_page_that_asks_once_more(site, page):
    async with run_with_providers(site) as daemon:
        event = await ask(
            daemon, ["ana"], HOSTILE, body=HOSTILE * 2, attachments=[inline("a", PNG)]
        )
        _, no = links_in(daemon.at.mail.received[0].text, "answer")
        await page.goto(daemon.url + no)
        await expect(page.locator(".file img")).to_have_js_property("naturalWidth", 3)
        await expect(page.locator("button")).to_have_text(["No", "Yes"])
        assert await state(daemon, event) == ("open", None, None)
        await button(page, "No").click()
        await expect(page.get_by_text("Ana answered: No")).to_be_visible()
        assert (await page.locator("button").count(), await page.evaluate("window.ran")) == (
            0,
            None,
        )
