"""What is written to the feedback log, and polling it."""

import pytest

from daemon.channels import Outcome
from tests.applications.support import as_key, feedback, key, run_application
from tests.support.people import DAY, HOUR, change, opt_out, replay, start_quiet_hours
from tests.support.site import bearer


async def session_of(daemon, name):
    return bearer((await daemon.post(f"/v1/recipients/{name}/sessions"))["token"])


async def test_each_ending_that_matters_is_told_once(site, providers):
    providers["mail"].next += [Outcome.try_later("451"), Outcome.rejected("550 no")]
    async with run_application(site, "ana", "ben", "admin") as daemon:
        await opt_out(daemon, "ben")
        start = (await daemon.get("/v1/feedback"))["next_cursor"]
        event = await daemon.send(type="news", to=["ana", "ben", "nobody"], channels="mail")
        await daemon.advance(10)
        await replay(daemon)
        items = (await daemon.get("/v1/feedback", params={"after": start}))["items"]
        assert [(e["type"], e["data"]["recipient"], e["data"]["reason"]) for e in items] == [
            ("failed", "nobody", "unknown_recipient"),
            ("failed", "ana", "rejected"),
            ("delivered", "ana", None),
        ]
        [delivery] = await daemon.deliveries(event, recipient="ana")
        assert {name: value for name, value in items[1]["data"].items() if value} == {
            "tenant": "default",
            "event_id": event,
            "event_type": "news",
            "delivery_id": delivery["id"],
            "recipient": "ana",
            "channel": "mail",
            "address": "ana@",
            "status": "dead",
            "reason": "rejected",
            "detail": "550 no",
        }
        assert providers["mail"].titles[0].startswith("Dead letters"), "and it gave no feedback"


async def test_a_digest_is_told_for_each_of_its_events(site):
    async with run_application(site) as daemon:
        await start_quiet_hours(daemon, "ana")
        events = [await daemon.send(title, to="ana", channels="mail") for title in "ab"]
        assert await feedback(daemon) == []
        await daemon.advance(4 * HOUR)
        assert await feedback(daemon, "event_id") == [("delivered", each) for each in events]


async def test_an_address_that_is_gone_is_told_and_so_is_what_misses_it(site, providers):
    providers["mail"].answer = Outcome.address_gone("blocked")
    async with run_application(site) as daemon:
        for _ in range(2):
            await daemon.send("Hi", to="ana", channels="mail")
        assert await feedback(daemon, "address", "reason") == [
            ("failed", "ana@", "address_gone"),
            ("address_gone", "ana@", None),
            ("failed", "ana@", "address_off"),
        ]


async def test_reading_acknowledging_and_answering_are_told(site):
    routes = [{"types": "page", "to": [], "escalate": [{"after": "1h", "to": "ben"}]}]
    async with run_application(site, "ana", "ben", routes=routes) as daemon:
        ana, inbox = await session_of(daemon, "ana"), {"to": "ana", "channels": "inbox"}
        page = await daemon.send("Down", type="page", **inbox)
        question = await daemon.send("Lunch?", actions=[{"id": "yes"}], **inbox)
        plain = await daemon.send("Hi", **inbox)
        for _ in range(2):
            await daemon.post(f"/v1/events/{page}/ack", headers=ana)
            await daemon.post(f"/v1/events/{question}/answer", {"answer": "yes"}, headers=ana)
            await daemon.post("/v1/inbox/read-all", headers=ana)
        await daemon.settle()
        assert (await feedback(daemon, "event_id", "recipient", "answer"))[3:] == [
            ("read", page, "ana", None),
            ("acknowledged", page, "ana", None),
            ("answered", question, "ana", "yes"),
            ("read", question, "ana", None),
            ("read", plain, "ana", None),
        ]


async def test_an_unsubscribe_and_its_undoing_are_told(site, providers):
    server = {"types_dir": "types", "public_url": "http://notify.test"}
    async with run_application(site, server=server) as daemon:
        await daemon.send(type="news", to="ana", channels="mail")
        link = providers["mail"].sent[0].message.unsubscribe_url.removeprefix("http://notify.test")
        for path in (link, link, f"{link}/undo"):
            assert (await daemon.http.post(path)).is_success
        for _ in range(2):
            await opt_out(daemon, "ana", {"shop.*": False})
        [_, off, on, later] = await feedback(daemon, "changes")
        assert (off[0], on[0], off[1]) == ("unsubscribed", "resubscribed", on[1])
        assert {"type": "news", "channel": "email"} in off[1]
        assert later == ("unsubscribed", [{"type": "shop.*", "channel": "*"}])


async def test_it_is_in_the_transaction_of_the_change(site):
    async with run_application(site) as daemon:
        await daemon.send("Hi", to="ana", channels="inbox")
        site.execute("ALTER TABLE feedback RENAME TO elsewhere")
        reply = await daemon.http.post("/v1/recipients/ana/inbox/read-all")
        site.execute("ALTER TABLE elsewhere RENAME TO feedback")
        assert reply.is_server_error
        assert (await daemon.get("/v1/recipients/ana/inbox/count"))["unread"] == 1


async def test_a_key_polls_its_own_tenant_page_by_page(site):
    keys = key("acme", tenant="acme") | key("all", tenant="*") | key("cron", "publish")
    async with run_application(site, keys=keys) as daemon:
        await daemon.put("/v1/recipients/ana", {}, headers=as_key("acme"))
        events = [await daemon.send("Hi", to="ana", headers=as_key("acme")) for _ in range(5)]
        await daemon.send("Hi", to="ana", channels="inbox")
        seen, page = [], {"next_cursor": "", "has_more": True}
        while page["has_more"]:
            query = {"after": page["next_cursor"], "limit": 2}
            page = await daemon.get("/v1/feedback", params=query, headers=as_key("acme"))
            seen += [each["data"]["event_id"] for each in page["items"]]
        assert seen == events
        again = await daemon.get(
            f"/v1/feedback?after={page['next_cursor']}", headers=as_key("acme")
        )
        assert again == page | {"items": []}
        assert len(await feedback(daemon, headers=as_key("all"))) == 6
        assert len(await feedback(daemon, headers=as_key("all", "default"))) == 1
        assert (await daemon.http.get("/v1/feedback", headers=as_key("cron"))).status_code == 403
        assert (await daemon.http.get("/v1/feedback?after=x")).status_code == 422


async def test_it_outlasts_history_and_a_cursor_that_is_too_old_says_so(site):
    async with run_application(site, retention={"history": "1h", "feedback": "2d"}) as daemon:
        before = (await daemon.get("/v1/feedback"))["next_cursor"]
        await daemon.send("Hi", to="ana", channels="mail")
        await daemon.advance(DAY)
        assert (await daemon.get("/v1/events"))["items"] == []
        page = await daemon.get("/v1/feedback", params={"after": before})
        assert len(page["items"]) == 1
        await daemon.advance(2 * DAY)
        assert (await daemon.http.get("/v1/feedback", params={"after": before})).status_code == 410
        fresh = (await daemon.get("/v1/feedback"))["next_cursor"]
        for cursor in (page["next_cursor"], fresh):
            assert (await daemon.get("/v1/feedback", params={"after": cursor}))["items"] == []


async def test_deleting_a_person_deletes_only_their_entries(site):
    async with run_application(site, "ana", "ben") as daemon:
        await change(daemon, "ana", name="Ana")
        await daemon.send("Hi", to=["ana", "ben"], channels="mail")
        await daemon.call("DELETE", "/v1/recipients/ana")
        assert await feedback(daemon, "recipient") == [("delivered", "ben")]


async def test_changed_preferences_read_in_order_end_with_what_is_off(site):
    async with run_application(site) as daemon:
        for each in ({"x": {"mail": "on"}}, {}, {"news": False}, {"news": {"mail": False}}):
            await daemon.put("/v1/recipients/ana/preferences", each)
        told = [(kind, each["channel"]) for kind, [each] in await feedback(daemon, "changes")]
        assert told == [("unsubscribed", "*"), ("resubscribed", "*"), ("unsubscribed", "mail")]


@pytest.mark.parametrize("is_polled", [False, True])
async def test_it_outlasts_a_short_history_only_if_it_is_used(site, is_polled):
    async with run_application(site, retention={"history": "1h"}) as daemon:
        if is_polled:
            await feedback(daemon)
        await daemon.send("Hi", to="ana", channels="mail")
        await daemon.advance(DAY)
        assert await feedback(daemon) == [("delivered",)] * is_polled
