"""The console's history, cancelling and people in Chromium."""

import pytest
from playwright.async_api import expect

from daemon.channels import Outcome
from tests.support.scripted import FAULT, scripted, scripted_chat
from tests.web.browsing import assert_accessible, button
from tests.web.console_steps import PHONE, confirm, expect_toast, open_console, refresh, row

PEOPLE = {
    "ann": {"name": "Ann Lee", "addresses": {"chat": "@ann"}},
    "bob": {"name": "Bob Roy", "addresses": {"chat": "@bob", "mail": "bob@example.org"}},
}
SHIPPED = '[types."order.shipped"]\ntext.en = { title = "Parcel on its way" }\n'


@pytest.fixture
async def daemon(site):
    (site.folder / "types").mkdir()
    (site.folder / "types" / "order.toml").write_text(SHIPPED)
    async with site.run(
        server={"types_dir": "types"},
        channels={"chat": scripted_chat(), "mail": scripted(breaker={"threshold": 1})},
        recipients=PEOPLE,
        routes=[{"types": "disk.*", "min_priority": "high", "to": "ann"}],
    ) as daemon:
        yield daemon


async def search(page, label, text):
    field = page.locator("section:visible").get_by_label(label)
    await field.fill(text)
    await field.press("Enter")


async def test_events_are_found_by_whatever_the_operator_knows(daemon, page):
    failure = await daemon.send("Échec", to=["ann"])
    await daemon.send(type="order.shipped", to=["bob"])
    await open_console(page, daemon, "history")
    for text, title in (
        ("échec ", "Échec"),
        ("parcel", "Parcel on its way"),
        ("Ann Lee", "Échec"),
        ("bob@example.org", "Parcel on its way"),
        (failure, "Échec"),
    ):
        await search(page, "Search text", text)
        await expect(page.locator("#events b")).to_have_text([title])


async def test_a_wrong_mailing_is_counted_and_cancelled_and_so_is_one_event(
    daemon, page, providers
):
    await daemon.post("/v1/channels/mail/pause")
    for title in ("Wrong 1", "Wrong 2", "Right", "Doubtful"):
        await daemon.send(title, to=["bob"], channels=["mail"])
    await open_console(page, daemon, "history")
    await search(page, "Search text", "wrong")
    await expect(page.locator("#events b")).to_have_text(["Wrong 2", "Wrong 1"])
    await button(page, "Cancel all that match…").click()
    await expect(page.locator("#confirm")).to_contain_text("stops 2 waiting deliveries")
    await daemon.send("Wrong, but not counted", to=["bob"], channels=["mail"])
    await confirm(page, "Cancel 2 events")
    await expect(page.locator("#events .pill")).to_have_text(["1 queued", *["1 cancelled"] * 2])

    await search(page, "Search text", "doubtful")
    await page.get_by_role("link", name="Doubtful").click()
    await button(page, "Cancel…").click()
    await confirm(page, "Cancel 1 event")
    await expect_toast(page, "Cancelled 1 waiting delivery")
    await expect(button(page, "Cancel…")).to_have_count(0)
    await daemon.post("/v1/channels/mail/resume")
    await daemon.settle()
    assert providers["mail"].titles == ["Right", "Wrong, but not counted"]


async def test_a_waiting_delivery_says_what_holds_its_channel_up(daemon, page, providers):
    providers["mail"].next.append(FAULT)
    await daemon.send("First", to=["bob"], channels=["mail"])
    event = await daemon.send("Stuck", to=["bob"], channels=["mail"])
    await open_console(page, daemon, f"event/{event}")
    state = page.locator(".timeline li").last
    await expect(state).to_contain_text("failing")
    await daemon.post("/v1/channels/mail/pause")
    await refresh(page)
    await expect(state).to_contain_text("paused")


async def test_a_large_event_is_filtered_and_back_keeps_the_search(daemon, page):
    people = [{"id": f"p{n:03}", "addresses": {"chat": f"@{n}"}} for n in range(110)]
    await daemon.put("/v1/recipients", people)
    await daemon.post("/v1/channels/chat/pause")
    everyone = [person["id"] for person in people]
    await daemon.send("Newsletter", to=[*everyone, "bob"], channels=["chat", "mail"])
    await open_console(page, daemon, "history?q=news")
    names = page.locator("#deliveries h3")

    await page.get_by_role("link", name="Newsletter").click()
    await expect(page.get_by_role("link", name="Next 100")).to_be_visible()
    await page.locator("#event").get_by_label("Status").select_option("sent")
    await expect(names).to_have_text(["bob"])
    await page.locator("#event").get_by_label("Status").select_option("")
    await search(page, "Person", "p107")
    await expect(names).to_have_text(["p107"])
    await expect(page.get_by_role("link", name="← History")).to_have_attribute(
        "href", "#/history?q=news"
    )
    await page.go_back()
    await expect(page.get_by_label("Search text")).to_be_visible()
    await expect(page.get_by_label("Search text")).to_have_value("news")


async def test_the_console_says_why_a_person_got_nothing(daemon, new_page):
    page = await new_page(viewport=PHONE)
    await daemon.send("Disk filling", type="disk.low")
    await open_console(page, daemon, "history")
    await search(page, "Person", "Ann Lee")
    await expect(row(page, "events", "Disk filling")).to_contain_text("priority")
    await expect(page.get_by_text("No event matches")).to_have_count(0)
    await page.get_by_role("link", name="Disk filling").click()
    await expect(page.locator("#deliveries")).to_contain_text("Why ann got nothing")
    await expect(page.locator("#deliveries")).to_contain_text("priority")

    await daemon.send("Invoice", to=["ann"])
    await page.get_by_role("link", name="← History").click()
    await page.locator("#events").get_by_role("link", name="Invoice").click()
    await expect(page.locator("#deliveries [data-channel=mail]")).to_contain_text("no address")
    await assert_accessible(page)


async def test_a_persons_page_has_their_addresses_and_recent_deliveries(
    daemon, new_page, providers
):
    page = await new_page(viewport=PHONE)
    providers["chat"].next.append(Outcome.address_gone("the bot is blocked"))
    await daemon.send("Invoice", to=["ann"])
    await daemon.send("For Bob", to=["bob"])
    await open_console(page, daemon, "people")
    await search(page, "Id, name or address", "lee")
    await expect(page.locator("#people-found b")).to_have_text(["Ann Lee"])
    await page.get_by_role("link", name="Ann Lee").press("Enter")
    await expect(page.get_by_role("heading", name="Ann Lee")).to_be_focused()

    chat = row(page, "addresses", "@ann")
    await expect(chat).to_contain_text("the bot is blocked")
    await expect(row(page, "addresses", "No address")).to_be_visible()
    await expect(row(page, "person-events", "Invoice")).to_contain_text("mail: there is no address")
    await page.get_by_role("link", name="All events").click()
    await expect(row(page, "person-events", "For Bob").locator(".reason").first).to_be_visible()
    await assert_accessible(page)

    await button(chat, "Test").click()
    await button(page, "Send test").click()
    await expect(page.locator("#channel-test-results")).to_have_text("sent to ann at @ann")
    await expect(chat.locator(".pill")).to_have_count(0)


async def test_a_half_filled_filter_offers_no_cancelling(daemon, page):
    await daemon.post("/v1/channels/mail/pause")
    await daemon.send("Right", to=["bob"], channels=["mail"])
    await open_console(page, daemon, "history")
    await page.get_by_text("More filters").click()
    since = page.locator("#search [name=since]")
    await since.press("1")
    await button(page, "Cancel all that match…").click()
    await expect(since).to_be_focused()
    await expect(page.locator("#confirm")).to_be_hidden()
