"""Acknowledging, and the console's account of an escalation, in Chromium."""

from playwright.async_api import expect

from daemon.channels import Outcome
from tests.support.scripted import scripted
from tests.timing.support import person
from tests.web.browsing import PUBLIC_URL, at, button

STEPS = [{"after": "1m", "to": "bob", "channels": "mail"}, {"after": "1h", "to": "lea"}]


async def test_the_console_shows_fallback_holds_steps_and_who_pressed_the_button(
    site, page, providers
):
    providers["chat"].answer = Outcome.rejected("no")
    async with site.run(
        server={"public_url": PUBLIC_URL},
        channels={"chat": scripted(fallback="mail"), "mail": scripted()},
        recipients={"ana": person("ana"), "bob": person("bob")},
        routes=[{"to": "ana", "channels": "chat", "throttle": "1/10m", "escalate": STEPS}],
    ) as daemon:
        first, held = await daemon.send("Down"), await daemon.send("Still down")
        await daemon.advance(60)
        await page.goto(at(daemon, providers["mail"].sent[-1].message.acknowledgement.url))
        await button(page, "Acknowledge").click()
        await expect(page.get_by_role("heading")).to_have_text("Acknowledged")

        await page.goto(at(daemon, (await daemon.post("/v1/console/sessions"))["url"]))
        await expect(page.get_by_text("Last reload")).to_be_visible()
        await page.goto(f"{daemon.url}/admin/#/event/{first}")
        for words in (
            "by bob",
            "Step 1: taken · to bob over mail",
            "Step 2: acknowledged · to lea over every channel",
            "Escalation step 1 was due",
            "as the fallback from chat",
        ):
            await expect(page.locator("#event")).to_contain_text(words)
        await page.goto(f"{daemon.url}/admin/#/event/{held}")
        await expect(page.locator("#event")).to_contain_text("waits for the digest, until")
