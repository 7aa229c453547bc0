"""The table of preferences and the language, in Chromium."""

import json
import random

import pytest
from playwright.async_api import expect

from daemon.model.recipient import Recipient
from tests.support.scripted import scripted
from tests.web.browsing import PUBLIC_URL, assert_accessible, at, button, open_settings
from tests.web.settings_steps import become, lasting_toast, saved, without_stream

PREFERENCES = "/v1/recipients/ana/preferences"
TYPES = """
[category]
key = "shop"
label = { en = "Shop", fr = "Boutique" }
[types."shop.paid"]
label = "Payments"
text.en.title = "Paid"
[types."parcel.sent"]
label = "Parcels"
text.en.title = "Sent"
[types."shop.recall"]
label = "Recalls"
mandatory = true
text.en.title = "Recalled"
"""


@pytest.fixture
async def daemon(site):
    (site.folder / "types").mkdir()
    (site.folder / "types/shop.toml").write_text(TYPES)
    async with site.run(
        server={"types_dir": "types", "public_url": PUBLIC_URL},
        channels={"mail": scripted(name="Mail")},
        recipients={"ana": {"addresses": {"mail": "ana@example.org"}}, "ben": {}},
    ) as daemon:
        yield daemon


async def test_after_unsubscribing_from_all_mail_a_tick_brings_back_one_type(
    daemon, page, providers
):
    async def mailed():
        providers["mail"].sent.clear()
        for name in ("shop.paid", "parcel.sent", "undeclared", None):
            await daemon.send(name or "No type", type=name, to=["ana"])
        return providers["mail"].titles

    await mailed()
    await daemon.http.post(at(daemon, providers["mail"].sent[-1].message.unsubscribe_url))
    unsubscribed = await daemon.get(PREFERENCES)
    await open_settings(page, daemon)
    await expect(page.get_by_label("Recalls: Mail")).to_be_disabled()
    await expect(page.get_by_label("Recalls: Mail")).to_be_checked()

    box = page.get_by_label("Payments: Mail")
    await saved(page, PREFERENCES, box.check())
    assert await mailed() == ["shop.paid"]
    for wider in ("Shop: Mail", "All notifications: Mail"):
        await expect(page.get_by_label(wider)).to_have_js_property("indeterminate", True)
    assert await saved(page, PREFERENCES, box.uncheck()) == unsubscribed
    assert await mailed() == []


async def test_a_received_type_that_is_not_declared_has_a_line(daemon, page, providers):
    await daemon.send("Done", type="backup.done", to=["ana"])
    await open_settings(page, daemon)
    await saved(page, PREFERENCES, page.get_by_label("backup.done: Mail").uncheck())
    await daemon.send("Done again", type="backup.done", to=["ana"])
    assert providers["mail"].titles == ["Done"]


async def test_unsubscribing_from_an_undeclared_type_can_be_undone(daemon, page, providers):
    await daemon.send("Done", type="backup.done", to=["ana"])
    await page.goto(at(daemon, providers["mail"].sent[0].message.unsubscribe_url))
    await button(page, "Unsubscribe").click()
    await expect(page.get_by_role("heading")).to_have_text("You are unsubscribed")
    await open_settings(page, daemon)
    assert await saved(page, PREFERENCES, page.get_by_label("backup.done: Mail").check()) == {}


async def test_a_standby_shares_its_primarys_column(site, page, providers):
    async with site.run(
        server={"public_url": PUBLIC_URL},
        channels={"mail": scripted(name="Mail", fallback="spare"), "spare": scripted()},
        recipients={"ana": {"addresses": {"mail": "ana@example.org", "spare": "ana@example.org"}}},
    ) as daemon:
        await daemon.send("Done", to=["ana"], channels=["mail"])
        await page.goto(at(daemon, providers["mail"].sent[0].message.unsubscribe_url))
        await button(page, "Unsubscribe").click()
        await expect(page.get_by_role("heading")).to_have_text("You are unsubscribed")
        await open_settings(page, daemon)
        await expect(page.locator("#preferences thead th")).to_have_text(
            ["Inbox", "Mail", "Daily digest"]
        )
        box = page.get_by_label("All notifications: Mail")
        await expect(box).not_to_be_checked()
        assert await saved(page, PREFERENCES, box.check()) == {}
        assert await saved(page, PREFERENCES, box.uncheck()) == {
            "*": {"mail": False, "spare": False}
        }


async def test_a_tick_changes_its_own_lines_and_no_other_as_the_daemon_reads_it(daemon, page):
    channels = [{"id": i, "type": t} for i, t in (("a", "email"), ("b", "email"), ("c", "chat"))]
    listed = {"shop.paid": "shop", "shop.a.b": "news", "parcel": "shop", "news": "news", "x": None}
    types = listed | {"shop.unlisted": None, "shop.a.unlisted": None, "unlisted": None, None: None}
    topics = [{"pattern": pattern} for pattern in ("*", "shop.*", "news.*")]
    topics += [{"pattern": name, "category": category} for name, category in listed.items()]
    topics.append({"pattern": "shop.a.*"})
    choices = [False, True, {"a": False}, {"email": False, "a": True}, {"*": False}, {"c": False}]
    choices += ["on", {"a": "on"}, {"email": "on", "b": False}, {"*": False, "a": "on"}]
    chance = random.Random(1)
    cases = [
        [
            {topic["pattern"]: chance.choice(choices) for topic in chance.sample(topics, 4)},
            chance.choice(topics),
            chance.choice(channels),
            chance.choice([True, False]),
        ]
        for _ in range(1000)
    ]
    await page.goto(daemon.url)
    results = await page.evaluate(
        """async (json) => {
          const [cases, topics, channels] = JSON.parse(json);
          const { isOn, switched } = await import("./static/app/preference-rules.js");
          return JSON.stringify(cases.map(([before, topic, channel, on]) => [
            topics.filter((each) => isOn(before, each, channel)).map((each) => each.pattern),
            switched(before, topic, channel, on, topics, channels),
          ]));
        }""",
        json.dumps([cases, topics, channels]),
    )

    def wanted(preferences):
        person = Recipient("default", "ana", preferences=preferences)
        pairs = ((name, channel) for name in types for channel in channels)
        return {(n, c["id"]) for n, c in pairs if person.wants(n, types[n], list(c.values()))}

    for case, (ticked, after) in zip(cases, json.loads(results), strict=True):
        before, topic, channel, on = case
        assert {n for n in listed if (n, channel["id"]) in wanted(before)} == {*ticked} & {*listed}
        covered = wanted({}) - wanted({topic["pattern"]: {channel["id"]: False}})
        assert wanted(after) == (wanted(before) | covered if on else wanted(before) - covered), case


async def test_an_old_tab_neither_changes_nor_signs_out_the_next_person(daemon, page):
    await without_stream(page)
    for control in (
        page.get_by_label("Payments: Mail"),
        page.get_by_label("Hold messages back"),
        button(page, "Make a link"),
        button(page, "Sign out"),
        button(page, "Sign out everywhere"),
    ):
        await become(page, daemon, "ana")
        await page.goto(f"{daemon.url}/app/settings")
        await expect(control).to_be_visible()
        await become(page, daemon, "ben")
        await control.click()
        await expect(page.get_by_role("link", name="Continue as ben")).to_be_visible()
    for name in ("ana", "ben"):
        assert await daemon.get(f"/v1/recipients/{name}/preferences") == {}
        assert (await daemon.get(f"/v1/recipients/{name}"))["quiet_hours"] is None


async def test_in_german_on_a_phone_the_whole_table_shows_and_offline_nothing_seems_saved(
    site, new_page
):
    names = ("Mail", "Telegram", "Bereitschaftstelefon")
    page = await new_page(viewport={"width": 360, "height": 740})
    async with site.run(
        channels={name.lower(): scripted(name=name) for name in names},
        recipients={"ana": {"addresses": {name.lower(): "ana" for name in names}}},
    ) as daemon:
        await daemon.send("Fertig", type="datensicherung.erfolgreich.abgeschlossen", to=["ana"])
        await open_settings(page, daemon)
        await page.get_by_label("Language").select_option("de")
        await expect(page.locator("html")).to_have_attribute("lang", "de")
        boxes = page.locator("#preferences input")
        await expect(boxes).to_have_count(10)
        for box in await boxes.all():
            assert 0 < (await box.bounding_box())["x"] < 320
        assert await page.locator("#preferences label span").evaluate_all(
            "(names) => names.every((name) => name.offsetHeight > 0 && name.offsetHeight < 30)"
        )
        await assert_accessible(page)

        toast = await lasting_toast(page)
        await page.context.set_offline(True)
        await boxes.first.click()
        await page.locator("#quiet-on").click()
        await page.get_by_label("Zeitzone").select_option("Asia/Tokyo")
        await expect(toast).to_contain_text("Nicht gespeichert: Der Server")
        await expect(boxes.first).to_be_checked()
        await expect(page.locator("#quiet-on")).not_to_be_checked()
        await expect(page.get_by_label("Zeitzone")).to_have_value("")


async def test_labels_follow_the_language(daemon, page):
    await open_settings(page, daemon)
    await page.get_by_label("Language").select_option("fr")
    await expect(page.get_by_role("rowheader", name="Boutique")).to_be_visible()
    await expect(page.locator("footer")).to_contain_text("traduite automatiquement")


async def test_the_digest_column_takes_a_category_and_gives_one_type_back(daemon, page):
    async def digest(change):
        return (await saved(page, "/v1/me", change))["daily_digest"]

    await daemon.send("Done", type="backup.done", to=["ana"])
    await open_settings(page, daemon)
    await expect(page.get_by_label("Recalls: Daily digest")).to_be_disabled()
    assert await digest(page.get_by_label("Parcels: Daily digest").check()) == ["parcel.sent"]
    assert await digest(page.get_by_label("All notifications: Daily digest").check()) == ["*"]
    assert await digest(page.get_by_label("backup.done: Daily digest").uncheck()) == ["shop.*"]
    assert await digest(page.get_by_label("Payments: Daily digest").uncheck()) == ["parcel.sent"]
    assert await digest(page.get_by_label("Parcels: Daily digest").uncheck()) == []
    await expect(page.get_by_label("Send the digest at")).to_be_hidden()
