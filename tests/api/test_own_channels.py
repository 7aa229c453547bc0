"""What a person can do about their own channels, sessions and devices."""

from contextlib import asynccontextmanager

import httpx
import pytest

from daemon.channels import Outcome
from daemon.model.preferences import allows
from tests.support.people import HOUR, opt_out
from tests.support.scripted import FAULT, scripted, scripted_bot, scripted_push
from tests.support.site import bearer

DEVICES = "/v1/recipients/ana/push-subscriptions"
PAGE = {"Tidings-Page": "1"}


@pytest.fixture
def run(site):
    @asynccontextmanager
    async def start():
        async with site.run(
            channels={"mail": scripted(), "bot": scripted_bot(), "push": scripted_push()},
            recipients={"ana": {"addresses": {"mail": "ana@", "bot": "1"}}, "ben": {"name": "Ben"}},
        ) as daemon:
            daemon.ana = await session(daemon)
            yield daemon

    return start


async def session(daemon):
    return bearer((await daemon.post("/v1/recipients/ana/sessions"))["token"])


async def link(daemon, name="ana"):
    return (await daemon.post(f"/v1/recipients/{name}/sessions"))["url"]


async def channel(daemon, name, *fields):
    channels = (await daemon.get("/v1/me", headers=daemon.ana))["channels"]
    [found] = [each for each in channels if each["id"] == name]
    return tuple(found[field] for field in fields)


async def try_out(daemon, name):
    return (await daemon.post(f"/v1/me/channels/{name}/test", headers=daemon.ana))["outcome"]


async def add_device(daemon, endpoint, headers=None, **more):
    given = {"endpoint": f"service/{endpoint}", "keys": {}, **more}
    return await daemon.post(DEVICES, given, headers=headers)


async def device_names(daemon):
    return sorted(each["name"] for each in (await daemon.get(DEVICES))["items"])


@pytest.mark.parametrize(
    ("preferences", "wanted"),
    [
        ({"*": False, "a.b": True}, False),
        ({"*": False, "a.b": "on"}, True),
        ({"*": False, "a.c": "on"}, False),
        ({"*": {"email": False}, "a.*": {"mail": "on"}}, True),
        ({"*": False, "a.b": {"chat": "on"}}, False),
        ({"*": "on", "a.b": False}, False),
        ({"*": False, "a.*": "on", "a.b": {"mail": False}}, False),
        ({"a.b": {"mail": "on", "email": False}}, False),
        ({"shop.*": False, "a.b": "on"}, True),
    ],
)
def test_on_overrules_only_wider_entries(preferences, wanted):
    assert allows(preferences, "a.b", "shop", {"mail", "email"}) is wanted


@pytest.mark.parametrize(
    ("outcome", "problem"),
    [(Outcome.address_gone("blocked"), "address_off"), (Outcome.rejected("550"), "rejected")],
)
async def test_an_address_says_that_it_has_failed_until_a_test_arrives(
    run, providers, outcome, problem
):
    async with run() as daemon:
        providers["bot"].answer = outcome
        await daemon.send("Hello", to="ana")
        assert await channel(daemon, "bot", "problem", "address") == (problem, "1")
        assert await channel(daemon, "mail", "problem") == (None,)
        assert await try_out(daemon, "bot") == outcome.kind
        shown = (await daemon.get("/v1/recipients/ana/channels"))["items"]
        assert [each["problem_detail"] for each in shown] == [None, outcome.detail, None]
        providers["bot"].answer = None
        await opt_out(daemon, "ana")
        assert await try_out(daemon, "bot") == "sent"
        assert await channel(daemon, "bot", "problem") == (None,)


async def test_a_test_tells_no_secret_keeps_to_a_pause_and_has_a_rate(run, providers):
    async with run() as daemon:
        providers["mail"].answer = FAULT
        reply = await daemon.post("/v1/me/channels/mail/test", headers=daemon.ana)
        assert reply == {"ok": False, "outcome": "failed"}
        await daemon.post("/v1/channels/bot/pause")
        assert (await try_out(daemon, "bot"), providers["bot"].tries) == ("paused", [])
        assert {await try_out(daemon, "push") for _ in range(8)} == {"no_address"}
        refused = await daemon.http.post("/v1/me/channels/push/test", headers=daemon.ana)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "60")
        path = "/v1/recipients/ana/channels"
        assert (await daemon.http.get(path, headers=daemon.ana)).status_code == 403


async def test_disconnecting_stops_a_chat_of_the_config_and_what_is_queued(run, providers):
    async with run() as daemon:
        assert await channel(daemon, "bot", "connected") == (True,)
        await daemon.post("/v1/channels/bot/pause")
        await daemon.send("Queued", to="ana")
        for name in ("bot", "mail"):
            await daemon.call("DELETE", f"/v1/me/connections/{name}", headers=daemon.ana)
        await daemon.post("/v1/channels/bot/resume")
        await daemon.post("/v1/reload")
        await daemon.send("Later", to="ana")
        assert await channel(daemon, "bot", "connected", "reachable") == (False, False)
        assert (await daemon.get("/v1/recipients/ana"))["addresses"] == {"mail": "ana@"}
    assert (providers["bot"].tries, providers["mail"].titles) == ([], ["Queued", "Later"])


async def test_a_newer_link_to_a_chat_ends_the_older(run, providers):
    async with run() as daemon:
        path, context = "/v1/me/connections/bot", providers["bot"].started[0].context
        older, newer = [(await daemon.post(path, headers=daemon.ana))["url"] for _ in range(2)]
        assert await context.connect(newer, "2")
        assert await context.connect(older, "3") is None
        assert await channel(daemon, "bot", "address") == ("2",)


async def test_push_stops_with_the_session_that_added_the_device(run, providers):
    async with run() as daemon:
        phone = await session(daemon)
        await add_device(daemon, "a", daemon.ana, name="Laptop")
        await add_device(daemon, "b", phone, name="Phone")
        await add_device(daemon, "c", name="By the application")
        await daemon.call("DELETE", "/v1/me/session", headers=daemon.ana)
        assert await device_names(daemon) == ["By the application", "Phone"]
        await daemon.post("/v1/channels/push/pause")
        await daemon.send("Queued", to="ana")
        await daemon.call("DELETE", "/v1/recipients/ana/sessions")
        await daemon.post("/v1/channels/push/resume")
        await daemon.settle()
    assert ["service/c" in each.address for each in providers["push"].tries] == [True]


async def test_a_device_keeps_its_name_shows_its_last_use_and_goes_when_dead(run, providers):
    async with run() as daemon:
        added = await add_device(daemon, "a", daemon.ana, name="Laptop")
        await daemon.advance(HOUR)
        again = await add_device(daemon, "a", daemon.ana)
        await daemon.advance(HOUR)
        await daemon.send("Hello", to="ana")
        [listed] = (await daemon.get(DEVICES))["items"]
        assert (listed["id"], listed["name"]) == (added["id"], "Laptop")
        assert added["last_used_at"] < again["last_used_at"] < listed["last_used_at"]
        providers["push"].answer = Outcome.address_gone("410")
        assert (await try_out(daemon, "push"), await device_names(daemon)) == ("address_gone", [])


async def test_a_page_made_for_one_person_does_nothing_for_the_next(run):
    async with run() as daemon, httpx.AsyncClient(base_url=daemon.url, trust_env=False) as browser:
        await browser.get((await daemon.post("/v1/console/sessions"))["url"])
        await browser.get(used := await link(daemon))
        assert 'content="default/ana"' in (await browser.get("/app/")).text
        await browser.get(await link(daemon, "ben"))
        for call in (
            "POST /v1/inbox/read-all",
            "POST /v1/me/connections/bot",
            "PUT /v1/me",
            "PUT /v1/recipients/ana/preferences",
            "POST /app/handover",
            "POST /app/logout",
        ):
            headers = PAGE | {"Tidings-Person": "default/ana"}
            reply = await browser.request(*call.split(), json={}, headers=headers)
            assert (call, reply.status_code) == (call, 401)
        assert (await browser.get("/v1/inbox/stream?person=default/ana")).status_code == 401
        page = await browser.get(used)
        assert "no longer works" in page.text
        assert "still signed in as Ben" in page.text


async def test_signing_out_and_a_newer_link_end_unused_links(run):
    async with run() as daemon, httpx.AsyncClient(base_url=daemon.url, trust_env=False) as browser:
        await browser.get(await link(daemon))
        older, newer = [(await browser.post("/app/handover", headers=PAGE)).json() for _ in "ab"]
        assert (await browser.get(older["url"])).status_code == 401
        unused = await link(daemon)
        await browser.post("/app/logout", headers=PAGE)
        assert [(await browser.get(url)).status_code for url in (newer["url"], unused)] == [401] * 2


async def test_connecting_again_clears_a_refusal(run, providers):
    async with run() as daemon:
        providers["bot"].answer = Outcome.rejected("400")
        await daemon.send("Hello", to="ana")
        code = (await daemon.post("/v1/me/connections/bot", headers=daemon.ana))["url"]
        await providers["bot"].started[0].context.connect(code, "1")
        assert await channel(daemon, "bot", "problem") == (None,)


async def test_erasure_leaves_neither_a_disconnected_chat_nor_a_tested_address(run, providers):
    async with run() as daemon:
        await daemon.put("/v1/recipients/cleo", {"addresses": {"bot": "77"}})
        cleo = bearer((await daemon.post("/v1/recipients/cleo/sessions"))["token"])
        await daemon.call("DELETE", "/v1/me/connections/bot", headers=cleo)
        providers["bot"].answer = Outcome.rejected("chat 77 refuses")
        await daemon.post("/v1/channels/bot/test", {"to": "cleo", "address": "77"})
        await daemon.call("DELETE", "/v1/recipients/cleo")
        assert (await daemon.stats("bot"))["last_error"] == "chat … refuses"
    assert providers["bot"].forgotten == ["77"]
