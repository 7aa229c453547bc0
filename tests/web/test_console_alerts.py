"""The console's alerts, heartbeats and mutes in Chromium."""

from playwright.async_api import expect

from tests.support.scripted import scripted
from tests.web.browsing import HOSTILE, assert_accessible, button
from tests.web.console_steps import PHONE, confirm, open_console, row

NORTH = {"Tidings-Tenant": "north"}


async def test_an_alert_of_another_tenant_is_acknowledged_muted_and_resolved(site, new_page):
    page = await new_page(viewport=PHONE)
    async with site.run(channels={"mail": scripted(to=["ops@"])}) as daemon:
        await daemon.send(HOSTILE, alert={"key": "db1, /var"}, channels=["mail"], headers=NORTH)
        await open_console(page, daemon, "alerts")
        alert = row(page, "open-alerts", HOSTILE)
        await expect(alert).to_contain_text("tenant north")
        await button(alert, "Acknowledge").press("Enter")
        await expect(alert).to_contain_text("Acknowledged by key admin")
        await expect(page.locator("#open-alerts")).to_be_focused()

        await button(alert, "Mute…").click()
        await page.get_by_label("Channels").fill("mial")
        await page.keyboard.press("Enter")
        await expect(page.locator("#mute-refusal")).to_contain_text('channel "mial"')
        await page.get_by_label("Channels").clear()
        await page.get_by_label("Reason").fill("new disks")
        await button(page, "Mute").dblclick()
        await expect(alert.locator(".pill")).to_have_text(["firing", "muted"])
        [mute] = (await daemon.get("/v1/mutes", headers=NORTH))["items"]
        assert (mute["alerts"], mute["reason"]) == (["db1, /var"], "new disks")
        await assert_accessible(page)

        await button(row(page, "mutes", "new disks"), "End").click()
        await expect(page.get_by_text("No mutes")).to_be_visible()
        await button(alert, "Resolve…").click()
        await confirm(page, "Resolve")
        await expect(page.get_by_text("No open alerts")).to_be_visible()


async def test_a_late_heartbeat_is_muted_and_a_run_is_recorded(site, page):
    backup = {"every": "1h", "grace": "1m", "channels": ["mail"]}
    async with site.run(
        channels={"mail": scripted(to=["ops@"])}, heartbeats={"backup": backup}
    ) as daemon:
        await daemon.advance(2 * 3600)
        await open_console(page, daemon, "alerts")
        heartbeat = row(page, "heartbeats", "backup")
        await expect(heartbeat.locator(".pill")).to_have_text("late")
        await button(heartbeat, "Mute…").click()
        await button(page, "Mute").click()
        await expect(page.locator("#mutes b")).to_have_text("Alerts heartbeat.backup")

        await button(heartbeat, "Record a run…").click()
        await confirm(page, "Record it")
        await expect(heartbeat.locator(".pill")).to_have_text("up")
        await expect(page.get_by_text("No open alerts")).to_be_visible()

        await page.get_by_role("link", name="Audit log").click()
        await expect(page.locator("#audit-entries b")).to_contain_text(
            ["heartbeat.ping", "mute.create"]
        )
