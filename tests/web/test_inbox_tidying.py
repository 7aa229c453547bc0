"""Finding items on the inbox page, and clearing them away."""

import pytest
from playwright.async_api import expect

from tests.support.site import bearer
from tests.web.browsing import assert_accessible, button, sign_in
from tests.web.inbox_steps import ALERTS, PEOPLE, row, titles, token_of


@pytest.fixture
async def daemon(site):
    async with site.run(recipients=PEOPLE, routes=[ALERTS]) as daemon:
        yield daemon


async def test_search_and_filters_combine_and_outlast_a_reload(daemon, page):
    await daemon.send("Échec du disque", type="alert")
    await daemon.send("Backup", body="Un échec", type="backup.done", to="ana")
    await daemon.post("/v1/recipients/ana/inbox/read-all")
    await daemon.post("/v1/events/batch", [{"title": f"N{n}", "to": "ana"} for n in range(60)])
    await daemon.send("Another echec", type="backup.done", to="ana")
    await sign_in(page, daemon)
    await expect(page.locator("#summary")).to_have_text("61 unread · 1 needs action")

    await page.get_by_role("searchbox").fill(" ECHEC ")
    await expect(titles(page)).to_have_text(["Another echec", "Backup", "Échec du disque"])
    await expect(button(page, "Mark all as read")).to_be_disabled()
    await button(page, "Needs action").press("Space")
    await expect(titles(page)).to_have_text(["Échec du disque"])
    await button(page, "Needs action").press("Space")
    await page.get_by_role("combobox", name="Type").select_option("backup.done")
    await expect(titles(page)).to_have_text(["Another echec", "Backup"])
    await button(page, "Unread").click()
    await expect(titles(page)).to_have_text(["Another echec"])

    await page.reload()
    await expect(titles(page)).to_have_text(["Another echec"])
    await expect(button(page, "Unread")).to_have_attribute("aria-pressed", "true")
    await button(page, "Archive").click()
    await button(page, "Search the archive").click()
    await expect(button(page, "Move to inbox")).to_have_count(1)


async def test_items_are_archived_and_brought_back_by_keyboard(daemon, page):
    await daemon.send("Down", type="alert")
    for title in "ABCD":
        await daemon.send(title, to="ana")
    await sign_in(page, daemon)
    everything = ["D", "C", "B", "A", "Down"]

    await button(page, "Archive").first.press("Enter")
    await expect(titles(page)).to_have_text(everything[1:])
    await expect(button(page, "Archive").first).to_be_focused()
    await expect(button(page, "Undo")).to_be_visible()
    await page.keyboard.press("Control+z")
    await expect(titles(page)).to_have_text(everything)

    for title in "CA":
        await page.get_by_label(f"Select: {title}", exact=True).press("Space")
    await expect(page.locator("#selected")).to_have_text("2 selected")
    await page.locator("#move-selected").press("Enter")
    await expect(titles(page)).to_have_text(["D", "B", "Down"])
    await expect(button(page, "Undo")).to_be_focused()

    await button(page, "Mark all as read").press("Enter")
    await expect(page.locator(".unread")).to_have_count(0)
    await expect(button(page, "Mark all as read")).to_be_focused()
    await button(page, "Mark as unread").first.press("Enter")
    await expect(page.locator(".unread .title")).to_have_text(["D"])
    await button(page, "Archive all read").press("Enter")
    await expect(titles(page)).to_have_text(["D", "Down"])
    await expect(button(page, "Undo")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(titles(page)).to_have_text(["D", "B", "Down"])
    await expect(page.locator("#feed")).to_be_focused()

    await button(page, "Archived").press("Enter")
    await expect(titles(page)).to_have_text(["C", "A"])
    await page.get_by_label("Select all shown").press("Space")
    await page.locator("#move-selected").press("Enter")
    await expect(page.get_by_text("The archive is empty")).to_be_visible()
    await expect(button(page, "Undo")).to_be_focused()
    await button(page, "Archived").press("Enter")
    await expect(titles(page)).to_have_text(everything)

    # The second click of a double click lands on the row that has moved up.
    await button(page, "Archive").first.click()
    await expect(titles(page)).to_have_text(everything[1:])
    await button(page, "Archive").first.dispatch_event("click", {"detail": 2})
    await button(row(page, "Down"), "Archive").click()
    await expect(titles(page)).to_have_text(["C", "B", "A"])


async def test_the_page_fits_a_phone_in_german(daemon, new_page):
    await daemon.put("/v1/me", {"language": "de"}, headers=bearer(await token_of(daemon, "ana")))
    await daemon.send("Down", type="alert", priority="critical")
    await daemon.send("Langer Titel " * 31, body="Text\n" * 40, to="ana")
    await daemon.send("Weg damit", to="ana")
    page = await new_page(viewport={"width": 360, "height": 640})
    await sign_in(page, daemon)
    await button(page, "Archivieren").first.click()
    await expect(titles(page)).to_have_count(2)
    await page.get_by_label("Alle angezeigten auswählen").check()
    await expect(button(page, "Rückgängig machen")).to_be_in_viewport(ratio=1)
    await assert_accessible(page)

    assert (await titles(page).first.bounding_box())["height"] == 3 * 24
    await button(page, "Mehr anzeigen").click()
    assert await titles(page).first.evaluate("e => e.scrollHeight === e.clientHeight")
