"""The console in Chromium."""

import pytest
from playwright.async_api import expect

from daemon.channels import Outcome
from tests.support.scripted import FAULT, scripted, scripted_push
from tests.support.site import ADMIN_TOKEN
from tests.web.browsing import HOSTILE, PEOPLE, button


@pytest.fixture
async def daemon(site):
    mail = scripted(to=["ops@example.org"], breaker={"threshold": 1})
    async with site.run(channels={"mail": mail}) as daemon:
        yield daemon


@pytest.fixture
async def console(daemon, page):
    await page.goto((await daemon.post("/v1/console/sessions"))["url"])
    return page


async def test_an_admin_token_signs_in_and_the_button_signs_out(daemon, page):
    await page.goto(f"{daemon.url}/admin")
    for token, answer in (("wrong", "not the token of an admin"), (ADMIN_TOKEN, "Last reload")):
        await page.get_by_label("Admin token").fill(token)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text(answer)).to_be_visible()
    await button(page, "Sign out").click()
    await expect(page.get_by_label("Admin token")).to_be_visible()


async def test_an_outage_shows_live_and_the_buttons_act_on_the_channel(daemon, console, providers):
    card = console.locator("[data-channel=mail]")
    await expect(card.locator(".pill")).to_have_text("healthy")
    providers["mail"].next.append(FAULT)
    await daemon.send("Stuck", channels=["mail"])
    await expect(card).to_contain_text("Last error: the provider is down")
    await expect(card.locator("rect.failed")).to_have_count(1)

    await button(card, "Pause").click()
    await expect(card.locator(".pill")).to_have_text(["paused", "failing"])
    await button(card, "Reset").click()
    await expect(card.locator(".pill")).to_have_text(["paused"])
    await button(card, "Resume").click()
    await expect(card.locator(".pill")).to_have_text(["healthy"])

    await button(card, "Test").click()
    await console.get_by_label("Or an address").fill("me@example.org")
    await button(console, "Send test").click()
    await expect(console.locator("#channel-test-results .pill")).to_have_text("sent")
    assert providers["mail"].sent[-1].address == "me@example.org"


async def test_a_dead_letter_is_found_explained_and_replayed(daemon, console, providers):
    await daemon.send("Fine", channels=["mail"])
    providers["mail"].next.append(Outcome.rejected(f"550 {HOSTILE}"))
    await daemon.send(HOSTILE, body=HOSTILE, channels=["mail"])

    await console.locator("nav").get_by_role("link", name="History").click()
    await expect(console.locator("#events b")).to_contain_text([HOSTILE, "Fine"])
    await console.get_by_label("Search text").fill("onerror")
    await console.keyboard.press("Enter")
    await expect(console.locator("#events b")).to_have_text([HOSTILE])
    await console.locator("#events a").click()
    await expect(console.locator(".timeline li")).to_contain_text(
        ["accepted", f"550 {HOSTILE}", "the provider refused this message"]
    )

    await console.get_by_role("link", name="Dead letters").click()
    await button(console.locator("#letters"), "Replay").click()
    await expect(console.get_by_text("No dead letters")).to_be_visible()
    await daemon.settle()
    assert providers["mail"].titles == ["Fine", HOSTILE]
    await expect(console.locator("main img")).to_have_count(0)


async def test_a_waiting_delivery_says_what_holds_its_channel_up(daemon, console, providers):
    providers["mail"].next.append(FAULT)
    event = await daemon.send("Stuck", channels=["mail"])
    await console.goto(f"{daemon.url}/admin/#/event/{event}")
    state = console.locator(".timeline li").last
    await expect(state).to_contain_text("its channel is failing: the provider is down")
    await daemon.post("/v1/channels/mail/pause")
    await expect(state).to_contain_text("its channel is paused")


async def test_a_dropped_push_has_a_replay_button(site, page):
    async with site.run(
        channels={"push": scripted_push(queue_limit=0)}, recipients=PEOPLE
    ) as daemon:
        subscription = {"endpoint": "service/phone", "keys": {"p256dh": "a", "auth": "b"}}
        await daemon.post("/v1/recipients/ana/push-subscriptions", subscription)
        event = await daemon.send("No room", to=["ana"], channels=["push"])
        await page.goto((await daemon.post("/v1/console/sessions"))["url"])
        await expect(button(page, "Reload config")).to_be_visible()
        await page.goto(f"{daemon.url}/admin/#/event/{event}")
        await expect(page.locator("#event article .pill")).to_have_text("dropped")
        await expect(button(page.locator("#event"), "Replay")).to_be_visible()


async def test_a_failed_reload_shows_its_cause(site, console):
    site.configure(retry={"atempts": 3})
    await button(console, "Reload config").click()
    await expect(console.locator("#last-reload .pill")).to_have_text("failed")
    await expect(console.locator("#last-reload")).to_contain_text("retry.atempts")
