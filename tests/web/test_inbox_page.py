"""The inbox page in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.site import eventually
from tests.web.browsing import HOSTILE, PEOPLE, button, sign_in, unread


@pytest.fixture
async def daemon(site):
    async with site.run(recipients=PEOPLE) as daemon:
        yield daemon


async def publish_numbers(daemon, numbers):
    await daemon.post("/v1/events/batch", [{"title": str(n), "to": ["ana"]} for n in numbers])


def countdown(highest, lowest):
    return [str(number) for number in range(highest, lowest - 1, -1)]


async def test_rows_and_their_state_appear_live_in_every_tab(daemon, page):
    await sign_in(page, daemon)
    other = await page.context.new_page()
    await other.goto(page.url)
    await expect(page.get_by_text("Nothing here yet")).to_be_visible()
    await publish_numbers(daemon, [1, 2])
    await expect(other).to_have_title("(2) Inbox · Tidings")

    await button(page, "Mark as read").first.press("Enter")
    await expect(other.locator(".unread .title")).to_have_text(["1"])
    await expect(button(page, "Mark as unread")).to_be_focused()
    await button(other, "Mark all as read").click()
    await expect(page.locator("#badge")).to_be_hidden()


async def test_a_click_marks_the_row_read_and_follows_its_link(daemon, page):
    await daemon.send("Look", body="at this", url="/healthz", to=["ana"])
    await sign_in(page, daemon)
    await page.get_by_text("at this").click()
    await expect(page).to_have_url(f"{daemon.url}/healthz")

    async def is_read():
        return await unread(daemon) == 0

    await eventually(is_read)


async def test_a_burst_and_older_pages_leave_no_gap_or_repeat(daemon, page):
    await publish_numbers(daemon, range(1, 71))
    await sign_in(page, daemon)
    titles = page.locator(".title")
    await expect(titles).to_have_text(countdown(70, 21))
    await publish_numbers(daemon, range(71, 141))
    await expect(titles).to_have_text(countdown(140, 21))
    await button(page, "Load older").click()
    await expect(titles).to_have_text(countdown(140, 1))
    await expect(button(page, "Load older")).to_be_hidden()


async def test_the_count_is_right_without_the_stream(daemon, page):
    await page.route("**/v1/inbox/stream*", lambda route: route.abort())
    await publish_numbers(daemon, [1, 2])
    await sign_in(page, daemon)
    await expect(page.locator("#summary")).to_have_text("2 unread")
    await page.locator(".title").first.click()
    await expect(page.locator("#badge")).to_have_text("1")


async def test_hostile_text_and_links_stay_text(daemon, page):
    markdown = f"**bold** {HOSTILE} [x](javascript:window.ran=1)"
    await daemon.send(HOSTILE, body=markdown, format="markdown", to=["ana"])
    await daemon.send(HOSTILE, body=HOSTILE, to=["ana"])
    await sign_in(page, daemon)
    await expect(page.locator(".title")).to_have_text([HOSTILE, HOSTILE])
    await expect(page.locator(".body")).to_contain_text([HOSTILE, HOSTILE])
    await expect(page.locator(".body strong")).to_have_text("bold")
    await expect(page.locator("#feed :is(img, script, a)")).to_have_count(0)
    links = ["javascript:x", " JaVa\tscript:x", "data:text/html,x", "https://example.org/"]
    kept = await page.evaluate(
        "async (links) => links.filter((await import('./static/lib/dom.js')).safeUrl)", links
    )
    assert (kept, await page.evaluate("window.ran")) == (["https://example.org/"], None)


async def test_a_link_can_be_handed_to_an_app_with_cookies_of_its_own(daemon, page, new_page):
    await sign_in(page, daemon)
    await page.get_by_role("link", name="Settings").click()
    await button(page, "Make a link").click()
    await expect(page.locator("#handover-link")).to_be_visible()

    phone = await new_page(viewport={"width": 320, "height": 600})
    await daemon.send("x" * 200, body="y" * 300, to=["ana"])
    await phone.goto(daemon.url)
    await phone.get_by_label("Paste a sign-in link").fill(await page.input_value("#handover-link"))
    await button(phone, "Sign in").click()
    await expect(phone.locator(".row")).to_be_visible()
    assert await phone.evaluate("document.documentElement.scrollWidth") == 320

    await button(page, "Sign out").click()
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


async def test_under_a_path_prefix_nothing_is_asked_for_outside_it(site, daemon, page):
    base = f"{daemon.url}/notify"
    site.configure(server={"public_url": base})
    await daemon.post("/v1/reload")
    answers = []
    page.on("response", lambda response: answers.append((response.url, response.status)))

    await sign_in(page, daemon)
    await publish_numbers(daemon, [1])
    await expect(page.locator(".title")).to_have_text(["1"])
    await page.get_by_role("link", name="Settings").click()
    await expect(page.get_by_text("Signed in as Ana")).to_be_visible()
    manifest = (await daemon.http.get(await page.get_attribute("[rel=manifest]", "href"))).json()
    assert manifest["start_url"] == manifest["scope"] == "/notify/app/"
    for icon in manifest["icons"]:
        assert (await daemon.http.get(f"{base}/app/{icon['src']}")).content.startswith(b"\x89PNG")
    await page.goto((await daemon.post("/v1/console/sessions"))["url"])
    await expect(page.get_by_text("No channels yet")).to_be_visible()
    assert [(url, code) for url, code in answers if not url.startswith(base) or code >= 400] == []


async def test_behind_a_trusted_proxy_there_is_no_signing_in_or_out(site, new_page):
    async with site.run(recipients=PEOPLE, web={"trusted_proxies": ["127.0.0.1/32"]}) as daemon:
        await publish_numbers(daemon, [1])
        page = await new_page(extra_http_headers={"Remote-User": "ana"})
        await page.goto(daemon.url)
        await button(page, "Mark all as read").click()
        await expect(page.locator("#summary")).to_have_text("You are all caught up")
        await page.get_by_role("link", name="Settings").click()
        await expect(page.get_by_text("Signed in as Ana")).to_be_visible()
        await expect(button(page, "Sign out")).to_be_hidden()


async def test_an_update_changes_its_row_live(daemon, page):
    first = await daemon.send("Copying", to=["ana"])
    await sign_in(page, daemon)
    await expect(page.locator(".title")).to_have_text(["Copying"])
    await daemon.send("Copied", replaces=first)
    await expect(page.locator(".title")).to_have_text(["Copied"])
