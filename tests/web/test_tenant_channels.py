"""A person sees, tests and connects only the channels that serve their tenant."""

import pytest
from playwright.async_api import expect

from tests.support.scripted import scripted, scripted_bot
from tests.support.site import bearer
from tests.web.browsing import PUBLIC_URL, at, open_settings
from tests.web.inbox_steps import token_of
from tests.web.settings_steps import saved

ADDRESSES = {"mail": "a@example.org", "acme-mail": "a@example.org", "globex-mail": "a@example.org"}
TYPES = """
[category]
key = "account"
[types."account.code"]
label = { en = "Codes" }
immediate = true
text.en = { title = "Your code" }
"""


@pytest.fixture
async def daemon(site):
    (site.folder / "types").mkdir()
    (site.folder / "types/account.toml").write_text(TYPES)
    async with site.run(
        server={"types_dir": "types", "public_url": PUBLIC_URL},
        channels={
            "mail": scripted(name="Shared"),
            "acme-mail": scripted(name="Acme post"),
            "globex-mail": scripted(name="Globex post", fallback="globex-spare"),
            "globex-spare": scripted(),
            "bot": scripted_bot(),
            "globex-bot": scripted_bot(),
        },
        tenants={
            "acme": {"channels": ["acme-mail"]},
            "globex": {"channels": ["globex-mail", "globex-bot"]},
        },
    ) as daemon:
        for tenant in ("default", "acme"):
            daemon.http.headers["Tidings-Tenant"] = tenant
            await daemon.put("/v1/recipients/ana", {"addresses": ADDRESSES})
        yield daemon


@pytest.mark.parametrize(("tenant", "own"), [("acme", "acme-mail"), ("default", "mail")])
async def test_other_channels_are_not_named_tested_or_connected(daemon, providers, tenant, own):
    daemon.http.headers["Tidings-Tenant"] = tenant
    headers = bearer(await token_of(daemon, "ana"))
    me = await daemon.http.get("/v1/me", headers=headers)
    assert [each["id"] for each in me.json()["channels"]] == [own, "bot"]
    assert "globex" not in me.text.lower()

    async def status(path):
        return (await daemon.http.post(f"/v1/me/{path}", headers=headers)).status_code

    for channel in (*ADDRESSES, "globex-spare"):
        assert await status(f"channels/{channel}/test") == (200 if channel == own else 404)
    assert [channel for channel in ADDRESSES if providers[channel].tries] == [own]
    assert [await status(f"connections/{each}") for each in ("bot", "globex-bot")] == [201, 404]


async def test_the_unsubscribe_page_names_only_the_tenants_channel(daemon, providers):
    await daemon.send("Hello", to="ana")
    page = await daemon.http.get(at(daemon, providers["acme-mail"].sent[0].message.unsubscribe_url))
    assert [name in page.text for name in ("Acme post", "Globex", "Shared")] == [True, False, False]


@pytest.mark.parametrize("replaced", ["mail", "globex-mail"])
async def test_an_opt_out_of_a_replaced_channel_shows_and_can_be_undone(daemon, page, replaced):
    await daemon.put("/v1/recipients/ana/preferences", {"*": {replaced: False}})
    await open_settings(page, daemon)
    await expect(page.locator(".channel")).to_have_count(2)
    everything = page.get_by_label("All notifications: Acme post")
    await expect(everything).not_to_be_checked()
    await expect(page.get_by_label("Codes: Acme post")).to_be_checked()
    await expect(page.get_by_label("Codes: Acme post")).to_be_disabled()

    assert await saved(page, "/preferences", everything.check()) == {}
    event = await daemon.send("Hello", to="ana")
    assert (await daemon.fate(event, channel="acme-mail"))[0] == "sent"
