"""What the console shows of sensitive events, bare addresses, bounces and feedback."""

from playwright.async_api import expect

from daemon.channels import Outcome
from daemon.testing.faults import Fault
from daemon.testing.smtp import SmtpStandIn
from daemon.testing.webhook import WebhookStandIn
from tests.applications.support import SECRET, letters, reset, run_application
from tests.web.browsing import HOSTILE, assert_accessible
from tests.web.console_steps import PHONE, go, open_console, row


async def test_a_sensitive_event_is_withheld_in_every_view(site, providers, new_page):
    page = await new_page(viewport=PHONE)
    async with run_application(site, channels={"mail": letters()}) as daemon:
        await daemon.call("PATCH", "/v1/recipients/ana", {"attributes": {"plan": HOSTILE}})
        providers["mail"].next.append(Outcome.rejected("550 no"))
        event = await reset(daemon)
        await open_console(page, daemon)
        for view, part, text in [
            ("history", "events", "reset"),
            ("dead", "letters", "reset"),
            (f"event/{event}", "event", "This event is sensitive"),
            ("person/ana", "person", 'plan: "<img src=x'),
        ]:
            await go(page, view)
            await expect(page.locator(f"#{part}")).to_contain_text("Content withheld")
            await expect(page.locator(f"#{part}")).to_contain_text(text)
            assert SECRET not in await page.content()
        await assert_accessible(page)


async def test_a_bare_address_is_named_and_a_report_is_no_attempt(site, page):
    async def add_reports(route):
        found = await (await route.fetch()).json()
        for each in found["items"]:
            each["attempts"] += [
                attempt | {"outcome": outcome, "detail": "mailbox full"}
                for attempt in each["attempts"]
                for outcome in ("delayed", "bounced")
            ]
        await route.fulfill(json=found)

    async with (
        SmtpStandIn() as smtp,
        run_application(site, channels={"mail": letters(), "smtp": smtp.settings}) as daemon,
    ):
        event = await daemon.send("Hi", to=["ana", {"email": "bo@example.org", "language": "de"}])
        await open_console(page, daemon, "history")
        await expect(row(page, "events", "Hi")).to_contain_text("to ana, bo@example.org (de)")
        await page.route("**/deliveries?*", add_reports)
        await go(page, f"event/{event}")
        await expect(page.locator("#event-summary")).to_contain_text("ana, bo@example.org (de)")
        card = page.locator("#deliveries article", has_text="Addresses without a person")
        await expect(card).to_contain_text("bo@example.org")
        await expect(card.locator("li.warn")).to_contain_text("Delayed, as reported later")
        await expect(card.locator("li.bad")).to_contain_text("Bounced, as reported later")
        await page.unroute_all(behavior="wait")


async def test_the_overview_shows_feedback_that_fails(site, new_page):
    page = await new_page(viewport=PHONE)
    async with WebhookStandIn(signed=True) as app:
        app.fault = Fault.FAIL
        endpoint = {name: app.settings[name] for name in ("url", "secret")}
        async with run_application(site, feedback={"shop": endpoint}) as daemon:
            await daemon.send("Hi", to="ana", channels="inbox")
            for _ in range(6):
                await daemon.advance(600)
            await open_console(page, daemon)
            await expect(row(page, "feedback", "shop")).to_contain_text("1 waiting")
            await expect(page.locator("#feedback .pill")).to_have_text("failing")
            await expect(page.locator("#feedback .cause")).to_contain_text("HTTP 5")
            await expect(page.locator("#health")).to_contain_text("Feedback to shop is failing")
            await assert_accessible(page)
