"""The console's frame, overview and channel test in Chromium."""

import pytest
from playwright.async_api import expect

from daemon.channels import Outcome
from tests.support.scripted import FAULT, scripted
from tests.support.site import ADMIN_TOKEN, eventually
from tests.web.browsing import assert_accessible, button
from tests.web.console_steps import PHONE, go, open_console, refresh, row


@pytest.fixture
async def daemon(site):
    channels = {
        "chat": scripted(to=["@ops"]),
        "hook": scripted(to=["hook"]),
        "mail": scripted(to=["ops@example.org"], breaker={"threshold": 1}),
    }
    people = {"ana": {"language": "de", "addresses": {"mail": "ana@example.org"}}}
    async with site.run(channels=channels, recipients=people, tenants={"nörd": {}}) as daemon:
        yield daemon


def card(page, channel):
    return page.locator(f"#channels [data-channel={channel}]")


async def test_an_admin_token_signs_in_and_the_button_signs_out(daemon, page):
    await page.goto(f"{daemon.url}/admin")
    for token, answer in (("wrong", "not the token of an admin"), (ADMIN_TOKEN, "Last reload")):
        await page.get_by_label("Admin token").fill(token)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text(answer)).to_be_visible()
    await button(page, "Sign out").click()
    await expect(page.get_by_label("Admin token")).to_be_visible()


async def test_an_outage_shows_at_the_top_of_a_phone_and_the_buttons_act_on_the_channel(
    daemon, new_page, providers
):
    page = await new_page(viewport=PHONE)
    await open_console(page, daemon)
    mail = card(page, "mail")
    await expect(mail.locator(".pill")).to_have_text("not tried yet")
    await expect(page.locator("#health")).to_contain_text("Not tried yet")

    providers["mail"].next.append(FAULT)
    await daemon.send("Stuck", channels=["mail"])
    await expect(page.locator("#state")).to_have_text("failing")  # By itself.
    problem = page.locator("#health li", has_text="the provider is down")
    await expect(problem).to_be_in_viewport(ratio=1)
    await expect(problem.locator(".quiet")).not_to_be_empty()
    await expect(mail.locator("p", has_text="Last error").locator("time")).to_be_visible()
    await expect(mail.locator("rect.failed")).to_have_count(1)
    await assert_accessible(page)

    await button(mail, "Pause").press("Enter")
    await expect(button(mail, "Resume")).to_be_focused()
    await button(mail, "Reset").click()
    await expect(mail).to_contain_text("breaker closed")
    await expect(page.locator("#state")).not_to_have_text("healthy")
    await button(mail, "Resume").click()
    await eventually(lambda: providers["mail"].sent)
    await daemon.settle()
    await refresh(page)
    await expect(mail.locator(".pill")).to_have_text(["healthy"])
    await expect(mail).not_to_contain_text("Last error")
    await expect(page.locator("#state")).to_have_text("healthy")

    await page.get_by_role("link", name="Audit log").click()
    await expect(page.locator("#audit-entries b")).to_contain_text(["resume", "reset", "pause"])
    await expect(row(page, "audit-entries", "channel.pause mail")).to_contain_text("by admin")
    await expect(row(page, "audit-entries", "channel.pause").locator(".pill")).to_have_text(
        "console"
    )


async def test_refusals_deferrals_and_a_hanging_send_are_not_green(daemon, page, providers):
    providers["mail"].answer = Outcome.rejected("554 no thanks")
    providers["chat"].answer = Outcome.try_later("451 come back later")
    providers["hook"].hanging = True
    for title in "abc":
        await daemon.send(title, channels=["mail", "chat", "hook"])
    await daemon.advance(600)
    await open_console(page, daemon)
    await expect(card(page, "mail")).to_contain_text("554 no thanks")
    await expect(card(page, "chat")).to_contain_text("451 come back later")
    await expect(card(page, "hook").locator(".cause-box")).to_be_visible()
    await expect(page.locator(".pill.good", has_text="healthy")).to_have_count(0)
    providers["hook"].release_all()


async def test_the_chart_has_the_last_day_in_bars_in_words_and_as_a_table(daemon, page, providers):
    await daemon.send("Early", channels=["chat", "hook"])
    await daemon.advance(3 * 3600)
    providers["mail"].next.append(FAULT)
    await daemon.send("Stuck", channels=["mail"])
    await daemon.advance(1)
    await open_console(page, daemon)
    chart = page.locator("#activity")
    await expect(chart.get_by_role("img", name="2 sent, 1 failed attempt")).to_be_visible()
    await expect(chart.locator("rect.sent")).to_have_count(1)
    await expect(chart.locator("rect.waiting").first).to_be_visible()

    await chart.get_by_text("As a table").press("Enter")
    await expect(chart.locator("details")).to_have_attribute("open", "")
    await page.get_by_label("Channel in the chart").select_option("chat")
    await expect(chart.get_by_role("img", name="1 sent, 0 failed attempts")).to_be_visible()
    await expect(chart.locator("tbody tr").last.locator("td").first).to_have_text("1")
    await expect(chart.locator("table")).to_be_visible()


async def test_a_daemon_that_stops_answering_is_noticed_within_five_seconds(daemon, new_page):
    page = await new_page(viewport=PHONE)
    await daemon.send("Fine", channels=["mail"])
    await page.clock.install(time=0)
    await open_console(page, daemon)
    await expect(card(page, "mail").locator(".pill")).to_have_text("healthy")

    held = []
    await page.clock.pause_at(3600)
    await page.route("**/v1/status", lambda route: held.append(route))
    await refresh(page)
    await eventually(lambda: held)
    await page.clock.run_for(3000)
    await page.get_by_text("Last reload").scroll_into_view_if_needed()
    await expect(page.locator("#offline")).to_contain_text("the daemon does not answer")
    await expect(page.locator("#offline")).to_be_in_viewport(ratio=1)
    await expect(page.locator("#state")).to_have_text("unknown")
    await expect(page.locator("#health")).to_contain_text("unknown")

    for route in held:
        await route.continue_()
    await expect(page.locator("#offline")).to_be_empty()
    await expect(page.locator("#state")).to_have_text("healthy")


async def test_a_reload_that_fails_or_warns_shows_at_the_top(site, daemon, page):
    await open_console(page, daemon)
    site.configure(retry={"atempts": 3})
    await button(page, "Reload config").click()
    await expect(page.locator("#last-reload .pill")).to_have_text("failed")
    await expect(page.locator("#health")).to_contain_text("retry.atempts")

    site.configure(retry={}, routes=[{"to": "anna"}])
    await button(page, "Reload config").click()
    await expect(page.locator("#health h2")).to_contain_text("the config has warnings")

    site.configure(server={"listen": "127.0.0.1:1"})
    await button(page, "Reload config").click()
    for words in ("server.listen", "anna"):
        await expect(page.locator("#health li", has_text=words)).to_be_in_viewport()
    await go(page, "history")
    await expect(page.locator("#state")).to_have_text("warning")


async def test_the_test_dialog_sends_once_and_shows_only_the_newest_result(daemon, page, providers):
    await open_console(page, daemon)
    dialog, results = page.locator("#channel-test"), page.locator("#channel-test-results")
    providers["hook"].hanging = True
    await button(card(page, "hook"), "Test").click()
    await dialog.get_by_label("Address").fill("slow")
    await page.keyboard.press("Enter")
    await page.keyboard.press("Enter")
    await eventually(lambda: providers["hook"].stalled)
    await page.keyboard.press("Escape")
    await expect(button(card(page, "hook"), "Test")).to_be_focused()

    await page.keyboard.press("Enter")
    await expect(dialog.get_by_label("Address")).to_have_value("")
    providers["hook"].hanging = False
    await button(dialog, "Send test").dblclick()
    await expect(results).to_have_text("sent to hook")
    async with page.expect_request("**/v1/status"), page.expect_response("**/hook/test"):
        providers["hook"].release(Outcome.rejected("too late"))
    await refresh(page)
    await expect(results).to_have_text("sent to hook")
    assert [each.address for each in providers["hook"].tries] == ["slow", "hook"]


async def test_a_test_names_whom_it_used_and_mends_a_failing_channel(daemon, page, providers):
    bo = {"addresses": {"mail": "bo@north.example"}}
    await daemon.put("/v1/recipients/bo", bo, headers={"Tidings-Tenant": "nörd".encode()})
    providers["mail"].next.append(FAULT)
    await daemon.send("Stuck", channels=["mail"])
    # One fault, and a failed test, leave these two breakers closed.
    providers["chat"].answer = providers["hook"].answer = FAULT
    await daemon.send("Stuck", channels=["chat"])
    await daemon.post("/v1/channels/hook/test")
    await open_console(page, daemon)
    dialog, results = page.locator("#channel-test"), page.locator("#channel-test-results")
    await expect(page.locator("#channels .pill")).to_have_text(["failing"] * 3)

    await button(card(page, "mail"), "Test").click()
    await dialog.get_by_label("Person or group").fill("ana")
    await dialog.get_by_label("Address").fill("me@example.org")
    await page.keyboard.press("Enter")
    await expect(results).to_have_text("sent to me@example.org, in the language of ana")
    await expect(card(page, "mail").locator(".pill")).to_have_text("healthy")
    await eventually(lambda: "Stuck" in providers["mail"].titles)

    await dialog.get_by_label("Person or group").fill("bo")
    await dialog.get_by_label("Address").clear()
    await dialog.get_by_label("Tenant").select_option("nörd")
    await button(dialog, "Send test").click()
    await expect(results).to_have_text("sent to bo at bo@north.example")

    await page.route("**/mail/test", lambda route: route.abort("timedout"))
    await button(dialog, "Send test").click()
    await expect(results).to_contain_text("did not answer in time")
