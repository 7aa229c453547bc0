"""Cancelling by a filter, dead letters by cause, and the record of who did it."""

import httpx
import pytest

from daemon.api import audit
from daemon.api.application import _ROUTERS
from daemon.channels import Outcome
from tests.support.consistency import broken_rules
from tests.support.people import DAY, opt_out, run_with_people
from tests.support.site import bearer

CANCEL, NORTH = "/v1/events/cancel", {"Tidings-Tenant": "north"}
KEYS = {"shop": {"token": "token-of-shop", "role": "app"}, "cron": {"token": "token-of-cron"}}
SHOP, CRON = bearer("token-of-shop"), bearer("token-of-cron")


@pytest.fixture
async def daemon(site):
    heartbeats = {"backup": {"every": "1h", "to": "ana", "channels": "inbox"}}
    async with run_with_people(site, "ana", "ben", keys=KEYS, heartbeats=heartbeats) as daemon:
        yield daemon
    assert broken_rules(site) == []


async def actions(daemon, *fields):
    """Oldest first, without the saving of the two people."""
    items = (await daemon.get("/v1/audit"))["items"][::-1][2:]
    return [tuple(each[name] for name in fields) for each in items]


async def test_all_that_match_and_were_counted_are_cancelled(daemon, providers):
    providers["mail"].next.append(Outcome.rejected("550"))
    await daemon.send("Sale, dead", type="promo", to="ana")
    await daemon.send("Sale, sent", type="promo", to="ana")
    await daemon.post("/v1/channels/mail/pause")
    for title, kind in (("Sale", "promo"), ("Sale again", "promo"), ("Sale receipt", "order")):
        await daemon.send(title, type=kind, to=["ana", "ben"])
    wanted = {"q": "sale", "type": "promo"}
    counted = await daemon.post(CANCEL, {"filter": wanted, "dry_run": True})
    assert (counted["events"], counted["cancelled"]) == (2, 4)
    await daemon.send("Sale, corrected", type="promo", to="ana")
    assert await daemon.post(CANCEL, {"filter": wanted | {"up_to": counted["up_to"]}}) == counted
    await daemon.post("/v1/channels/mail/resume")
    await daemon.settle()
    titles = [t for t in providers["mail"].titles if t.startswith("Sale")]
    assert sorted(set(titles)) == ["Sale receipt", "Sale, corrected", "Sale, sent"]
    assert len((await daemon.get("/v1/dead-letters"))["items"]) == 1
    assert (await actions(daemon, "action", "detail"))[1] == (
        "event.cancel",
        "4 deliveries of 2 events, by type promo, q",
    )


async def test_a_filter_keeps_to_its_key_and_refuses_a_misspelt_field(daemon):
    later = daemon.clock.now() + 60
    for headers in (CRON, SHOP, NORTH):
        await daemon.put("/v1/recipients/ana", {}, headers=NORTH)
        await daemon.send("Later", to="ana", channels="inbox", send_at=later, headers=headers)
    everything = {"filter": {}, "dry_run": True}
    counts = [
        (await daemon.post(CANCEL, everything, headers=h))["events"] for h in (CRON, SHOP, {})
    ]
    assert counts == [1, 2, 3]
    for wrong in ({"tpye": "x"}, {"up_to": "x"}, {"recipient": ""}, {"q": " "}, None):
        assert (await daemon.http.post(CANCEL, json={"filter": wrong})).status_code == 422
    assert (await daemon.post(CANCEL, {"filter": {"q": "title"}}))["events"] == 0


async def test_a_correction_sent_after_the_count_is_not_cancelled(daemon, providers):
    await daemon.post("/v1/channels/mail/pause")
    wrong = await daemon.send("Wrong price", to=["ana", "ben"])
    counted = await daemon.post(CANCEL, {"filter": {"q": "wrong"}, "dry_run": True})
    await daemon.send("Right price", to="ana", replaces=wrong)
    await daemon.post(CANCEL, {"filter": {"q": "wrong", "up_to": counted["up_to"]}})
    await daemon.post("/v1/channels/mail/resume")
    await daemon.settle()
    assert providers["mail"].titles == ["Right price"]


async def test_dead_letters_are_grouped_by_cause_and_discarded_by_it(daemon, providers):
    providers["mail"].answer = lambda attempt: Outcome.rejected(
        "554 spam" if attempt.message.title == "Spam" else f"550 <{attempt.address}> unknown"
    )
    await daemon.send("Hello", to=["ana", "ben"])
    await daemon.send("Spam", to="ana")
    causes = await daemon.get("/v1/dead-letters/causes")
    assert [(c["detail"], c["count"]) for c in causes["items"]] == [
        ("550 <…> unknown", 2),
        ("554 spam", 1),
    ]
    await daemon.advance(1)
    await daemon.send("Died since", to="ana")
    group = {name: causes["items"][0][name] for name in ("channel", "reason", "detail")}
    purged = await daemon.post("/v1/dead-letters/purge", group | {"up_to": causes["up_to"]})
    left = (await daemon.get("/v1/dead-letters", params=group))["items"]
    assert (purged["purged"], [each["title"] for each in left]) == (2, ["Died since"])


async def test_a_replay_is_in_the_timeline_and_says_why_it_left_some(daemon, providers):
    providers["mail"].answer = Outcome.rejected("550")
    events = [await daemon.send("Hello", to=name) for name in ("ana", "ana", "ben")]
    ids = [(await daemon.deliveries(event, channel="mail"))[0]["id"] for event in events]
    providers["mail"].answer = None
    await daemon.post("/v1/dead-letters/purge", {"ids": ids[1:2]})
    await opt_out(daemon, "ben")
    for expected in ({"preference"}, {"not_dead"}):
        result = await daemon.post("/v1/dead-letters/replay", {"ids": [*ids, "7"]}, headers=SHOP)
        assert {each["reason"] for each in result["why_not"]} == {"discarded", "unknown", *expected}
        await daemon.settle()
    sent, discarded = [(await daemon.deliveries(event, channel="mail"))[0] for event in events[:2]]
    assert [(each["reason"], each["detail"], each["by"]) for each in sent["replays"]] == [
        ("rejected", "550", "shop")
    ]
    assert (sent["status"], sent["discarded"], discarded["discarded"]) == ("sent", False, True)


async def test_actions_are_recorded_with_who_did_them_and_how(daemon):
    async with httpx.AsyncClient(base_url=daemon.url, trust_env=False) as console:
        await console.get((await daemon.post("/v1/console/sessions"))["url"])
        await console.post("/v1/channels/mail/pause", headers={"Tidings-Page": "1"})
    await daemon.post("/v1/heartbeats/backup/ping", headers=SHOP)
    mute = await daemon.post("/v1/mutes", {"types": "x", "duration": "1h"}, headers=NORTH)
    await daemon.call("DELETE", f"/v1/mutes/{mute['id']}")
    # None of these is an operator's action that took place.
    await daemon.post(CANCEL, {"ids": [await daemon.send("x", headers=CRON)]}, headers=CRON)
    await daemon.put("/v1/recipients/cleo", {}, headers=SHOP)
    await daemon.post("/v1/reload?dry_run=true")
    await daemon.http.post("/v1/channels/none/pause")
    assert await actions(daemon, "by", "via", "tenant", "action", "target") == [
        ("admin", "api", None, "console.make_link", None),
        ("admin", "console", None, "channel.pause", "mail"),
        ("shop", "api", "default", "heartbeat.ping", "backup"),
        ("admin", "api", "north", "mute.create", mute["id"]),
        ("admin", "api", None, "mute.end", mute["id"]),
    ]


async def test_the_record_forgets_an_erased_person_and_is_pruned(daemon):
    await daemon.put("/v1/groups/ops/members/ana")
    assert await actions(daemon, "target") == [("ops: ana",)]
    await daemon.call("DELETE", "/v1/recipients/ana")
    assert "ana" not in (await daemon.http.get("/v1/audit")).text
    assert await actions(daemon, "action") == [("group.add_member",), ("recipient.erase",)]
    await daemon.advance(366 * DAY)
    assert (await daemon.get("/v1/audit"))["items"] == []


def test_every_route_that_changes_something_is_recorded_or_known_not_to_be():
    routes = [route for router in _ROUTERS for route in router.routes if route.methods - {"GET"}]
    names = {r.name for r in routes if not r.path.startswith(("/v1/me", "/v1/inbox"))}
    recorded = {*audit.STEERING, *audit.OF_THE_DAEMON, *audit.OF_PEOPLE}
    assert names ^ recorded == {
        *("publish_event", "publish_batch", "give_answer", "report_bounce"),
        *("explain_event", "preview", "review_config"),
    }


async def test_nothing_is_cancelled_if_an_older_event_has_begun_to_match(daemon):
    await daemon.post("/v1/channels/mail/pause")
    older = await daemon.send("Scheduled", to="ana", send_at=daemon.clock.now() + 30)
    await daemon.send("Counted", to="ana")
    counted = await daemon.post(CANCEL, {"filter": {"status": "queued"}, "dry_run": True})
    await daemon.advance(30)
    wanted = {
        "filter": {"status": "queued", "up_to": counted["up_to"]},
        "at_most": counted["events"],
    }
    assert (await daemon.http.post(CANCEL, json=wanted)).status_code == 409
    assert await daemon.fate(older, channel="mail") == ("queued", None)
