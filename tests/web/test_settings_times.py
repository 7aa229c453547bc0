"""Quiet hours, the daily digest and a pause, in a Chromium that is in Los Angeles."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.async_api import expect

from tests.support.scripted import scripted
from tests.web.browsing import assert_accessible, button, open_settings
from tests.web.settings_steps import lasting_toast, saved

ZONE = "America/Los_Angeles"
NIGHT = datetime(2027, 3, 12, 23, 0, tzinfo=ZoneInfo(ZONE))
"""Two nights before the clocks go forward."""
HOUR = 3600


@pytest.fixture
async def daemon(site):
    site.clock.wall = NIGHT.timestamp()
    addresses = {"mail": "ana@example.org"}
    async with site.run(
        server={"timezone": "UTC"},
        channels={"mail": scripted(name="Mail")},
        recipients={
            "ana": {"addresses": addresses},
            "ben": {"timezone": "Europe/Berlin", "quiet_hours": "21:00-06:00"},
        },
    ) as daemon:
        yield daemon


@pytest.fixture
async def page(new_page):
    page = await new_page(timezone_id=ZONE, locale="en-GB")
    await page.clock.set_fixed_time(NIGHT)
    return page


async def test_quiet_hours_are_in_the_persons_zone_and_are_saved_when_finished(
    daemon, page, providers
):
    puts = []
    page.on("request", lambda r: r.method == "PUT" and puts.append(r.post_data_json))
    await open_settings(page, daemon)
    switch, until = page.get_by_label("Hold messages back"), page.get_by_label("Until", exact=True)
    assert (await saved(page, "/v1/me", switch.check()))["timezone"] == ZONE
    await expect(page.locator("#quiet")).to_contain_text("in the zone America/Los Angeles.")
    await expect(page.get_by_label("Time zone")).to_have_value(ZONE)
    await daemon.send("At night", to=["ana"])

    # Where the browser shows AM and PM, the field has a third part, which stays as it is.
    await until.press_sequentially("1000")
    await saved(page, "/v1/me", button(page, "Save").focus())
    await expect(button(page, "Save")).to_be_focused()
    assert puts[1:] == [{"quiet_hours": "22:00-10:00"}]
    await daemon.advance(10 * HOUR)
    assert providers["mail"].titles == []
    await daemon.advance(HOUR)
    assert providers["mail"].titles == ["At night"]

    me = await saved(page, "/v1/me", page.get_by_label("Let critical ones through").uncheck())
    assert me["critical_breaks_quiet"] is False
    assert (await saved(page, "/v1/me", switch.uncheck()))["quiet_hours"] is None
    await page.reload()
    assert (await saved(page, "/v1/me", switch.check()))["quiet_hours"] == "22:00-10:00"


async def test_times_that_cannot_be_saved_give_way_to_the_saved_ones(daemon, page):
    await open_settings(page, daemon, "ben")
    start, toast = page.get_by_label("From", exact=True), await lasting_toast(page)
    await expect(page.locator("#quiet")).to_contain_text("in the zone Europe/Berlin.")

    async def refused(value, words):
        await start.fill(value)
        await button(page, "Save").click()
        await expect(toast).to_contain_text(words)
        await expect(start).to_have_value("21:00")

    await refused("06:00", "cannot start and end at the same time")
    await refused("", "a time needs its hour and its minutes")
    await start.press("Backspace")
    await start.press("Enter")
    await expect(start).to_have_value("21:00")
    await page.context.set_offline(True)
    await refused("20:00", "Not saved: the server cannot be reached.")
    await page.context.set_offline(False)

    await start.fill("20:30")
    me = await saved(page, "/v1/me", start.press("Enter"))
    assert (me["quiet_hours"], me["timezone"]) == ("20:30-06:00", "Europe/Berlin")
    offer = button(page.locator("#quiet"), "Use this device’s: America/Los Angeles")
    assert (await saved(page, "/v1/me", offer.press("Enter")))["timezone"] == ZONE
    await expect(page.locator("#quiet .zone")).to_be_focused()


async def test_a_digest_comes_at_the_chosen_hour(daemon, page, providers):
    await open_settings(page, daemon)
    await saved(page, "/v1/me", page.get_by_label("All notifications: Daily digest").check())
    await page.get_by_label("Send the digest at").fill("06:00")
    await saved(page, "/v1/me", page.get_by_label("Send the digest at").press("Enter"))
    await expect(page.locator("#digest")).to_contain_text("in the zone America/Los Angeles.")
    for title in ("One", "Two"):
        await daemon.send(title, type="order.paid", to=["ana"])
    await daemon.advance(7 * HOUR - 60)
    assert providers["mail"].sent == []
    await daemon.advance(60)
    [digest] = providers["mail"].sent
    assert [event.title for event in digest.message.events] == ["One", "Two"]


async def test_a_pause_holds_all_but_urgent_messages_until_it_is_ended(daemon, page, providers):
    await open_settings(page, daemon)
    day, toast = page.get_by_label("Resume on"), await lasting_toast(page)
    await day.fill("2027-03-12")
    await button(page, "Pause").click()
    await expect(toast).to_contain_text("Choose a day after today")
    await expect(day).to_have_attribute("min", "2027-03-13")

    await day.fill("2027-03-15")
    me = await saved(page, "/v1/me", day.press("Enter"))
    assert datetime.fromisoformat(me["paused_until"]) == NIGHT.replace(day=15, hour=0)
    await expect(page.locator("#paused-notice")).to_have_text(
        "Paused until Monday, March 15, 2027."
    )
    await expect(button(page, "Resume now")).to_be_focused()
    await assert_accessible(page)
    await daemon.send("Can wait", to=["ana"])
    await daemon.send("Fire", to=["ana"], priority="critical")
    assert providers["mail"].titles == ["Fire"]

    await page.keyboard.press("Enter")
    await expect(day).to_be_focused()
    await expect(page.locator("#paused-notice")).to_be_hidden()
    await daemon.settle()
    assert providers["mail"].titles == ["Fire", "Can wait"]


async def test_a_typed_zone_is_saved_once_and_a_language_keeps_the_focus(daemon, page):
    puts = []
    page.on("request", lambda r: r.method == "PUT" and puts.append(r.post_data_json))
    await open_settings(page, daemon, "ben")
    zone = page.get_by_label("Time zone", exact=True)
    for _ in range(3):
        await zone.press("ArrowDown")
    async with page.expect_response(lambda response: response.request.method == "PUT"):
        await zone.press("Shift+Tab")
    assert puts == [{"timezone": await zone.input_value()}]
    for key in ("ArrowDown", "ArrowDown"):
        await page.keyboard.press(key)
    await page.keyboard.press("Tab")
    await expect(page.locator("html")).to_have_attribute("lang", "fr")
    await expect(page.locator("#timezone")).to_be_focused()


async def test_the_table_follows_what_has_changed_elsewhere(daemon, page):
    await open_settings(page, daemon)
    await daemon.put("/v1/recipients/ana/preferences", {"*": {"mail": False}})
    await daemon.send("Hello", type="fresh", to="ana")
    await expect(page.get_by_label("fresh: Mail")).not_to_be_checked()
    await expect(page.get_by_label("fresh: Inbox")).to_be_checked()
