"""The console's dead letters in Chromium."""

import pytest
from playwright.async_api import expect

from daemon.channels import Outcome
from tests.support.scripted import scripted, scripted_push
from tests.web.browsing import HOSTILE, PEOPLE, assert_accessible, button
from tests.web.console_steps import PHONE, confirm, expect_toast, go, open_console, refresh, row


@pytest.fixture
async def daemon(site):
    async with site.run(channels={"mail": scripted(to=["ops@"])}) as daemon:
        yield daemon


@pytest.fixture
def refuse(daemon, providers):
    async def send_and_refuse(title, cause, **fields):
        providers["mail"].next.append(Outcome.rejected(cause))
        return await daemon.send(title, channels=["mail"], **fields)

    return send_and_refuse


async def test_a_double_click_replays_one_and_its_timeline_keeps_the_death(
    daemon, page, providers, refuse
):
    await refuse("First", "550 no", headers={"Tidings-Tenant": "north"})
    event = await refuse(HOSTILE, f"550 {HOSTILE}")
    await open_console(page, daemon, "dead")
    await expect(row(page, "letters", "First")).to_contain_text("tenant north")

    # The second click comes once the next row has moved up.
    await button(row(page, "letters", HOSTILE), "Replay").click()
    await expect(page.locator("#letters b")).to_have_text(["First"])
    await expect(page.locator("#letters")).to_be_focused()
    await button(page, "Replay").hover()
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)

    await go(page, f"event/{event}")
    await daemon.settle()
    await refresh(page)
    await expect(page.locator(".timeline li")).to_contain_text(
        ["accepted", f"Dead: the provider refused this message · 550 {HOSTILE}", "Replayed by"]
    )
    await expect(page.locator(".timeline li").last).to_contain_text("the provider accepted it")
    assert providers["mail"].titles == [HOSTILE]
    await expect(page.locator("main img")).to_have_count(0)


async def test_a_selection_a_cause_and_all_are_replayed_or_discarded(
    daemon, new_page, providers, refuse
):
    page = await new_page(viewport=PHONE)
    causes = {"a": "spam", "b": "spam", "c": "", "d": "full", "e": "full", "f": "full", "g": "big"}
    for title, cause in causes.items():
        await refuse(title, cause)
    await open_console(page, daemon, "dead")
    titles = page.locator("#letters b")
    await expect(page.locator("#causes .entry").first).to_contain_text("3 dead letters on mail")

    await page.get_by_label("Select d,").check()
    await page.get_by_label("Select e,").check()
    await refresh(page)
    await assert_accessible(page)
    await button(page, "Replay selected…").click()
    await confirm(page, "Replay 2")
    await expect(titles).to_have_text(list("gfcba"))
    await daemon.settle()
    assert sorted(providers["mail"].titles) == ["d", "e"]

    await button(row(page, "causes", "spam"), "Discard 2…").click()
    await daemon.advance(1)
    await refuse("h", "spam")  # It was not among those counted.
    await confirm(page, "Discard 2")
    await expect(titles).to_have_text(list("hgfc"))

    await page.get_by_role("link", name="The provider refused this message", exact=True).click()
    await expect(titles).to_have_text(["c"])
    await button(page, "Discard 1…").click()
    await confirm(page, "Discard 1")
    await expect(page.get_by_text("No dead letters", exact=True)).to_be_visible()
    await page.get_by_role("link", name="Show all").click()
    await expect(titles).to_have_text(list("hgf"))

    await button(page, "Discard all…").press("Enter")
    await page.keyboard.press("Enter")  # "Go back" has the focus.
    await button(row(page, "letters", "big"), "Discard…").click()
    await confirm(page, "Discard 1")
    await expect(titles).to_have_text(list("hf"))
    await button(page, "Replay all…").click()
    await confirm(page, "Replay 2")
    await expect(page.get_by_text("No dead letters", exact=True)).to_be_visible()
    await daemon.settle()
    assert sorted(providers["mail"].titles) == list("defh")


async def test_replaying_what_a_colleague_has_discarded_says_so(daemon, page, refuse):
    await refuse("Gone", "550 no")
    await open_console(page, daemon, "dead")

    async def discard_first(route):
        await daemon.post("/v1/dead-letters/purge", {"all": True})
        await route.continue_()

    await page.route("**/v1/dead-letters/replay", discard_first)
    await button(page, "Replay").click()
    await expect_toast(page, "1 not replayed")
    await expect_toast(page, "discarded")


async def test_a_dropped_push_can_be_discarded_from_its_event(site, page):
    async with site.run(
        channels={"push": scripted_push(queue_limit=0)}, recipients=PEOPLE
    ) as daemon:
        subscription = {"endpoint": "service/phone", "keys": {"p256dh": "a", "auth": "b"}}
        await daemon.post("/v1/recipients/ana/push-subscriptions", subscription)
        event = await daemon.send("No room", to=["ana"], channels=["push"])
        await open_console(page, daemon, f"event/{event}")
        await expect(button(page, "Replay")).to_be_visible()
        await button(page, "Discard…").click()
        await confirm(page, "Discard 1")
        await expect(page.locator("#deliveries .pill")).to_have_text(["dropped", "discarded"])
        await expect(button(page, "Replay")).to_have_count(0)
