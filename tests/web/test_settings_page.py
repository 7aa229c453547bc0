"""Preferences, language, quiet hours and chats, in Chromium."""

import random
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.async_api import expect

from daemon.model.recipient import Recipient
from daemon.testing.telegram import TelegramStandIn
from tests.support.scripted import scripted
from tests.support.site import eventually
from tests.web.browsing import PEOPLE, PUBLIC_URL, at, button, open_settings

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
        recipients={"ana": {"addresses": {"mail": "ana@example.org"}}},
    ) as daemon:
        yield daemon


async def saved(page, path, change):
    async with page.expect_response(lambda r: r.request.method == "PUT" and path in r.url) as put:
        await change
    return await (await put.value).json()


async def test_switching_one_type_on_splits_a_wider_entry(daemon, page):
    await daemon.put(PREFERENCES, {"shop.*": False, "old.type": {"sms": False}})
    await open_settings(page, daemon)
    await expect(page.get_by_label("Recalls: Mail")).to_be_disabled()
    await expect(page.get_by_label("Recalls: Mail")).to_be_checked()
    assert await saved(page, PREFERENCES, page.get_by_label("Payments: Mail").check()) == {
        "shop.*": {"inbox": False},
        "parcel.sent": {"mail": False},
        "old.type": {"sms": False},
    }
    await expect(page.get_by_label("Shop: Mail")).to_have_js_property("indeterminate", True)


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
        await expect(page.locator("#preferences thead th")).to_have_text(["Inbox", "Mail"])
        box = page.get_by_label("All notifications: Mail")
        await expect(box).not_to_be_checked()
        assert await saved(page, PREFERENCES, box.check()) == {}
        assert await saved(page, PREFERENCES, box.uncheck()) == {
            "*": {"mail": False, "spare": False}
        }


async def test_switching_on_changes_nothing_else_as_the_daemon_reads_it(daemon, page):
    channels = [{"id": i, "type": t} for i, t in (("a", "email"), ("b", "email"), ("c", "chat"))]
    types = {"shop.paid": "shop", "shop.a.b": "news", "parcel": "shop", "news": "news", "x": None}
    topics = [{"pattern": pattern} for pattern in ("*", "shop.*", "news.*", "shop.a.*")]
    topics += [{"pattern": name, "category": category} for name, category in types.items()]
    choices = [False, True, {"a": False}, {"email": False, "a": True}, {"*": False}, {"c": False}]
    chance = random.Random(1)
    cases = [
        [
            {topic["pattern"]: chance.choice(choices) for topic in chance.sample(topics, 3)},
            chance.choice(list(types)),
            chance.choice(channels),
        ]
        for _ in range(500)
    ]
    await page.goto(daemon.url)
    results = await page.evaluate(
        """async ([cases, topics, channels]) => {
          const { switchedOn } = await import("./static/app/preference-rules.js");
          return cases.map(([before, name, channel]) => switchedOn(
            before, topics.find((topic) => topic.pattern === name), channel, topics, channels));
        }""",
        [cases, topics, channels],
    )

    def wanted(preferences):
        person = Recipient("default", "ana", preferences=preferences)
        pairs = ((name, channel) for name in types for channel in channels)
        return {(n, c["id"]) for n, c in pairs if person.wants(n, types[n], list(c.values()))}

    for (before, name, channel), after in zip(cases, results, strict=True):
        assert wanted(after) == wanted(before) | {(name, channel["id"])}, (before, name, channel)


async def test_time_zone_quiet_hours_and_language_are_saved(daemon, page):
    await open_settings(page, daemon)
    me = await saved(page, "/v1/me", page.get_by_label("Time zone").select_option("Asia/Tokyo"))
    assert me["timezone"] == "Asia/Tokyo"
    quiet = page.get_by_label("Hold messages back")
    await saved(page, "/v1/me", quiet.check())
    await saved(page, "/v1/me", page.get_by_label("Until").fill("06:30"))
    me = await saved(page, "/v1/me", page.get_by_label("Let critical ones through").uncheck())
    assert (me["quiet_hours"], me["critical_breaks_quiet"]) == ("22:00-06:30", False)
    assert (await saved(page, "/v1/me", quiet.uncheck()))["quiet_hours"] is None

    await page.get_by_label("Language").select_option("fr")
    await expect(page.get_by_role("rowheader", name="Boutique")).to_be_visible()
    await expect(page.locator("footer")).to_contain_text("traduite automatiquement")


async def test_telegram_is_connected_through_a_deep_link(site, page):
    async with (
        TelegramStandIn() as telegram,
        site.run(recipients=PEOPLE, channels={"tg": telegram.settings | {"receive": True}}) as api,
    ):

        async def addresses_are(wanted):
            return (await api.get("/v1/recipients/ana"))["addresses"] == wanted

        await open_settings(page, api)
        await button(page, "Connect Telegram").click()
        link = await page.get_by_role("link", name="Open Telegram").get_attribute("href")
        telegram.write(1001, f"/start {parse_qs(urlsplit(link).query)['start'][0]}")
        await eventually(lambda: addresses_are({"tg": "1001"}))
        await button(page, "Disconnect").click()
        await eventually(lambda: addresses_are({}))
