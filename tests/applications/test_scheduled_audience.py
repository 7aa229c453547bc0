import pytest

from tests.applications.support import letters, run_application
from tests.catalog.support import DOCUMENT, saying
from tests.support.people import HOUR, change, got, opt_out, own_events, reload
from tests.support.scripted import scripted_push

TYPES = {"due": saying("Due"), "done": saying("Done", cancels="due")}


async def schedule(daemon, to="group:team", **fields):
    return await daemon.send("Meeting", to=to, send_at=daemon.clock.now() + HOUR, **fields)


async def team(daemon, *members, group="team"):
    await daemon.put(f"/v1/groups/{group}", {"members": members})


def addresses(provider):
    return sorted(address for address, *_ in got(provider))


async def test_whoever_is_in_the_group_when_it_is_due_gets_it_once(site, providers):
    async with run_application(site, "ana", "ben", "cem") as daemon:
        await team(daemon, "ana", "ben")
        event = await schedule(daemon)
        assert (await daemon.get(f"/v1/events/{event}"))["expanding"] is False
        await team(daemon, "ben", "cem")
    async with site.run() as daemon:
        await daemon.advance(HOUR - 1)
        assert providers["mail"].sent == []
        await daemon.advance(1)
        assert addresses(providers["mail"]) == ["ben@", "cem@"]
        assert sorted(site.query("SELECT recipient FROM inbox")) == [("ben",), ("cem",)]
        assert await daemon.fate(event, recipient="ana", channel="mail") == (
            "skipped",
            "left_audience",
        )


async def test_a_routes_group_and_one_that_is_still_empty_count_too(site, providers):
    async with run_application(site, "ana", "ben", routes=[{"to": "group:leads"}]) as daemon:
        event = await schedule(daemon)
        await team(daemon, "ana")
        await team(daemon, "ben", group="leads")
        await daemon.advance(HOUR)
        assert addresses(providers["mail"]) == ["ana@", "ben@"]
        assert (await daemon.get(f"/v1/events/{event}"))["counts"] == {"sent": 4}
        assert (await daemon.get("/v1/stats"))["unrouted"] == 0


async def test_one_that_still_reaches_nobody_is_reported_when_due(site):
    async with run_application(site, "admin") as daemon:
        event = await schedule(daemon)
        assert await own_events(daemon) == []
        await daemon.advance(HOUR)
        assert await daemon.fate(event) == ("skipped", "unknown_recipient")
        assert len(await own_events(daemon, "unrouted")) == 1


async def test_someone_who_moves_between_its_groups_gets_it(site, providers):
    async with run_application(site) as daemon:
        await change(daemon, "ana", groups=["team"])
        await schedule(daemon, ["group:team", "group:leads"])
        await change(daemon, "ana", groups=["leads"])
        await daemon.advance(HOUR)
    assert addresses(providers["mail"]) == ["ana@"]


async def test_a_new_device_and_a_change_of_mind_count_and_a_new_relay_sends_no_copy(
    site, providers
):
    channels = {"mail": letters(), "other": letters(), "push": scripted_push()}
    async with run_application(site, "ana", "ben", channels=channels) as daemon:
        await change(daemon, "ana", addresses={letters()["type"].lower(): "ana@"})
        await opt_out(daemon, "ben")
        await schedule(daemon, ["ana", "ben"])
        await opt_out(daemon, "ben", {"*": True})
        await daemon.post("/v1/recipients/ana/push-subscriptions", {"endpoint": "s/1", "keys": {}})
        await reload(site, daemon, channels=dict(reversed(channels.items())))
        await daemon.advance(HOUR)
    assert addresses(providers["mail"]) + addresses(providers["other"]) == ["ana@", "ben@"]
    assert len(providers["push"].sent) == 1


async def test_a_newcomer_gets_nothing_that_was_cancelled(site, providers):
    async with run_application(site, "ana", "ben", types=TYPES) as daemon:
        by_id = await schedule(daemon)
        await schedule(daemon, subject={"type": "task", "id": "1"})
        await schedule(daemon, type="due", subject=DOCUMENT)
        await daemon.post("/v1/events/cancel", {"ids": [by_id]})
        await daemon.post("/v1/events/cancel", {"subjects": [{"type": "task", "id": "1"}]})
        await daemon.send(type="done", subject=DOCUMENT, to="group:team")
        await team(daemon, "ben")
        await daemon.advance(HOUR)
        assert (await daemon.get(f"/v1/events/{by_id}"))["note"] is None
    assert got(providers["mail"]) == []


async def test_calling_it_off_for_one_person_leaves_it_to_their_successor(site, providers):
    async with run_application(site, "ana", "ben", types=TYPES) as daemon:
        await team(daemon, "ana")
        await schedule(daemon, type="due", subject=DOCUMENT)
        await daemon.send(type="done", subject=DOCUMENT, to="ana")
        await team(daemon, "ana", "ben")
        await daemon.advance(HOUR)
    assert got(providers["mail"]) == [("ben@", "Meeting")]


async def test_a_newcomer_gets_only_the_latest_wording(site, providers):
    async with run_application(site, "ana", "ben") as daemon:
        await team(daemon, "ana")
        await daemon.send("Moved", replaces=await schedule(daemon))
        await team(daemon, "ana", "ben")
        await daemon.advance(HOUR)
    assert sorted(got(providers["mail"])) == [("ana@", "Moved"), ("ben@", "Moved")]


async def test_a_large_audience_is_gone_through_twice_and_reached_once(site, providers):
    people = [{"id": f"p{n}", "addresses": {"mail": f"p{n}"}} for n in range(640)]
    async with run_application(site) as daemon:
        await daemon.put("/v1/recipients", people[::2])
        await schedule(daemon, "group:*", channels="mail")
        await daemon.put("/v1/recipients", people[1::2])
        await daemon.advance(HOUR)
    assert addresses(providers["mail"]) == sorted(["ana@", *(each["id"] for each in people)])


@pytest.mark.parametrize(("joins_first", "told"), [(True, "ben"), (False, "group:*")])
async def test_whoever_was_told_that_it_is_off_does_not_get_it(site, providers, joins_first, told):
    async with run_application(site, "ana", "ben", types=TYPES) as daemon:
        await team(daemon, "ana")
        await schedule(daemon, type="due", subject=DOCUMENT)
        await team(daemon, "ana", *["ben"] * joins_first)
        await daemon.send(type="done", subject=DOCUMENT, to=told)
        await team(daemon, "ana", "ben")
        await daemon.advance(HOUR)
    due = [
        each.message.recipient for each in providers["mail"].sent if each.message.title != "Done"
    ]
    assert due == ["ana"] * joins_first
