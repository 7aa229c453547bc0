"""A person's channels on the settings page: tests, addresses that fail, and Telegram chats."""

from playwright.async_api import expect

from daemon.channels import Outcome
from daemon.cli.demo.telegram_page import CHAT, TelegramWithPage
from tests.support.scripted import FAULT, scripted
from tests.support.site import eventually
from tests.web.browsing import assert_accessible, button, open_settings


async def test_a_test_goes_once_and_says_how_it_went(site, page, providers):
    async with site.run(
        channels={"mail": scripted(name="Mail"), "pager": scripted(name="Pager")},
        recipients={"ana": {"addresses": {"mail": "ana@example.org"}}},
    ) as daemon:
        await open_settings(page, daemon)
        mail, row, send = providers["mail"], page.locator(".channel"), "Send a test: Mail"
        await expect(row).to_contain_text("ana@example.org")
        mail.hanging = True
        await button(page, send).focus()
        for _ in range(2):
            await page.keyboard.press("Enter")
        await expect(row).to_contain_text("Sending a test")
        await eventually(lambda: mail.stalled)
        mail.release_all()
        await expect(row).to_contain_text("The test was sent.")
        await expect(button(page, send)).to_be_focused()
        assert [each.address for each in mail.tries] == ["ana@example.org"]

        mail.answer = FAULT
        await button(page, send).click()
        await expect(row).to_contain_text("The fault is not with your address.")

        mail.answer = Outcome.rejected("no such mailbox")
        await daemon.send("Hello", to=["ana"])
        await page.reload()
        await expect(row).to_contain_text("Not working since")
        mail.answer = None
        await button(page, send).click()
        await expect(row).to_contain_text("The test was sent.")
        await expect(row).not_to_contain_text("Not working")

        await page.route("**/test", lambda route: route.fulfill(status=429))
        await button(page, send).click()
        await expect(row).to_contain_text("Try again in a minute.")


async def test_a_chat_from_the_config_is_disconnected_connected_blocked_and_mended(site, page):
    async with (
        TelegramWithPage() as telegram,
        site.run(
            recipients={"ana": {"addresses": {"tg": CHAT}}}, channels={"tg": telegram.settings}
        ) as daemon,
    ):
        row = page.locator(".channel")

        async def follow_link():
            await expect(page.get_by_role("link", name="Open Telegram")).to_be_focused()
            async with page.context.expect_page() as opened:
                await page.keyboard.press("Enter")
            app = await opened.value
            await button(app, "Start").click()
            await expect(row).to_contain_text("Connected.")
            return app

        await open_settings(page, daemon)
        await button(page, "Disconnect").press("Enter")
        await expect(row).to_contain_text("Not connected.")
        await daemon.send("Unwanted", to=["ana"])
        assert telegram.received == []

        await button(page, "Connect Telegram").click()
        app = await follow_link()
        await expect(button(page, "Disconnect")).to_be_focused()

        await button(app, "Block the bot").click()
        await expect(button(app, "Unblock the bot")).to_be_visible()
        await daemon.send("Blocked", to=["ana"])
        await page.reload()
        await expect(row).to_contain_text("Not working")
        await expect(row).to_contain_text("Unblock the bot in Telegram, then send a test.")
        await expect(row).not_to_contain_text("Connected.")
        await assert_accessible(page)
        await button(page, "Send a test: Telegram").click()
        await expect(row).to_contain_text("The test did not arrive")

        await button(page, "Connect again").click()
        await follow_link()
        await daemon.send("Back", to=["ana"])
        assert "Back" in [message.text for message in telegram.received]
