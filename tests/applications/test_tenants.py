import pytest

from daemon.channels import Outcome
from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup
from tests.applications.support import as_key, key, letters, run_application
from tests.support.people import HOUR, got, reload
from tests.support.scripted import FAULT, scripted_chat

MAIL = letters()["type"].lower()
ACME, GLOBEX = as_key("app", "acme"), as_key("app", "globex")


def run(site, tenants=None, **changes):
    channels = {"acme-mail": letters(), "mail": letters(), "chat": scripted_chat()}
    for name, change in changes.items():
        channels[name.replace("_", "-")] = channels.get(name.replace("_", "-"), {}) | change
    tenants = {"acme": {"channel": "acme-mail"}} if tenants is None else tenants
    return run_application(site, channels=channels, tenants=tenants, keys=key("app", tenant="*"))


async def hire(daemon, **fields):
    for name, headers in (("acme", ACME), ("globex", GLOBEX)):
        person = {"addresses": {MAIL: f"ana@{name}", "chat": name}, **fields}
        await daemon.put("/v1/recipients/ana", person, headers=headers)


@pytest.mark.parametrize("named", [{}, {"channels": ["mail"]}])
async def test_its_own_channel_takes_the_place_of_the_shared_one(site, providers, named):
    async with run(site) as daemon:
        await hire(daemon)
        for headers in (ACME, GLOBEX):
            event = await daemon.send("Hi", to="ana", headers=headers, **named)
            assert await daemon.deliveries(event, left_out=True) == []
    assert got(providers["acme-mail"]) == [("ana@acme", "Hi")]
    assert got(providers["mail"]) == [("ana@globex", "Hi")]


async def test_its_broken_relay_leaves_the_others_sending(site, providers):
    providers["acme-mail"].answer = FAULT
    async with run(site) as daemon:
        await hire(daemon)
        for headers in (*[ACME] * 8, GLOBEX):
            await daemon.send("Hi", to="ana", channels="mail", headers=headers)
        assert (await daemon.stats("acme-mail"))["breaker"] == "open"
    assert got(providers["mail"]) == [("ana@globex", "Hi")]


async def test_a_fallback_leads_to_its_own_channel_and_from_there_as_named(site, providers):
    providers["chat"].answer = providers["acme-mail"].answer = Outcome.rejected("no")
    async with run(site, chat={"fallback": "mail"}, acme_mail={"fallback": "mail"}) as daemon:
        await hire(daemon)
        event = await daemon.send("Hi", to="ana", channels="chat", headers=ACME)
        assert [(d["channel"], d["status"]) for d in await daemon.deliveries(event)] == [
            ("chat", "dead"),
            ("acme-mail", "dead"),
            ("mail", "sent"),
        ]


async def test_the_shared_channel_still_serves_others_as_its_standby(site, providers):
    async with run(site, acme_mail={"fallback": "mail"}) as daemon:
        await hire(daemon)
        await daemon.send("Hi", to="ana", headers=GLOBEX)
    assert (got(providers["acme-mail"]), got(providers["mail"])) == ([], [("ana@globex", "Hi")])


async def test_others_use_neither_its_channel_nor_that_ones_standby(site, providers):
    async with run(site, acme_mail={"fallback": "spare"}, spare=letters()) as daemon:
        await hire(daemon)
        event = await daemon.send("Hi", to="ana", headers=GLOBEX)
        assert {each["channel"] for each in await daemon.deliveries(event)} == {
            "inbox",
            "mail",
            "chat",
        }


async def test_an_opt_out_of_the_shared_channel_covers_its_own(site):
    async with run(site) as daemon:
        await hire(daemon)
        await daemon.put("/v1/recipients/ana/preferences", {"*": {"mail": False}}, headers=ACME)
        event = await daemon.send("Hi", to="ana", headers=ACME)
        assert await daemon.fate(event, channel="acme-mail") == ("skipped", "preference")


async def test_the_api_sets_all_of_it_and_a_queued_mail_follows(site, providers):
    given = {"from": "Acme <hi@acme.test>", "reply_to": "help@acme.test", "colour": "#F00"}
    given |= {
        "logo": "https://acme.test/logo.png",
        "timezone": "Asia/Tokyo",
        "channel": "acme-mail",
    }
    async with run(site, tenants={}) as daemon:
        await hire(daemon)
        await daemon.put("/v1/tenants/acme", {"channels": ["acme-mail"]})
        await daemon.post("/v1/channels/acme-mail/pause")
        await daemon.send("Hi", to="ana", headers=ACME)
        await daemon.put("/v1/tenants/acme", given)
        shown = await daemon.put("/v1/tenants/acme", {"name": "Acme"})
        assert (shown["from"], shown["color"], shown["channels"]) == (
            given["from"],
            "#ff0000",
            ["acme-mail"],
        )
        await daemon.post("/v1/channels/acme-mail/resume")
        await daemon.settle()
        [(message, *_)] = providers["acme-mail"].sent
        assert (message.sender, message.reply_to) == (
            ("Acme", "hi@acme.test"),
            ("", "help@acme.test"),
        )
        assert (await daemon.put("/v1/tenants/acme", {"channels": None}))["channels"] == []


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("from", "Acme"),
        ("from", "a@acme.test\r\nBcc: b@acme.test"),
        ("color", "red; background: url(x)"),
        ("logo", "javascript:alert(1)"),
        ("logo", "https://acme.test; script-src */logo.png"),
        ("timezone", "Mars/Olympus"),
        ("channels", ["acme-mial"]),
        ("channels", ["mail", "acme-mail"]),
    ],
)
@pytest.mark.sqlite_only
async def test_a_bad_setting_is_refused_in_the_api_and_the_config(site, field, value):
    async with run(site, tenants={}) as daemon:
        reply = await daemon.http.put("/v1/tenants/acme", json={field: value})
        assert (reply.status_code, reply.json()["field"]) == (422, field)
    site.configure(tenants={"acme": {field: value}})
    with pytest.raises(ConfigError, match=f"tenants.acme.{field}"):
        load_setup(site.path, Diagnostics())


async def test_quiet_hours_go_by_its_time_zone_and_follow_a_reload(site, providers):
    hour = int(site.clock.now() // HOUR + 9) % 24
    async with run(site, tenants={"acme": {"timezone": "Asia/Tokyo"}}) as daemon:
        await hire(daemon, quiet_hours=f"{hour}:00-{(hour + 2) % 24}:00")
        for headers in (ACME, GLOBEX):
            await daemon.send("Hi", to="ana", channels="mail", headers=headers)
        assert got(providers["mail"]) == [("ana@globex", "Hi")]
        await reload(site, daemon, tenants={})
        assert len(got(providers["mail"])) == 2
