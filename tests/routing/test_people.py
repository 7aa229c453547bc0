"""Recipients, groups, tenants and preferences: who hears of an event."""

import pytest

from daemon.channels import Outcome
from tests.catalog.support import DOCUMENT, declare, saying
from tests.routing.support import heard, inbox_titles
from tests.support.people import reload
from tests.support.scripted import FAULT, scripted
from tests.support.site import bearer

NORTH = {"Tidings-Tenant": "north"}


async def test_omitted_fields_are_kept_and_null_clears(run):
    async with run() as daemon:
        await daemon.put("/v1/recipients/ana", {"name": "Ana", "language": "fr", "groups": ["a"]})
        ana = await daemon.put("/v1/recipients/ana", {"language": None})
        assert (ana["name"], ana["language"], ana["groups"]) == ("Ana", None, ["a"])
        assert ana["addresses"] == {"mail": "ana@"}
        ana = await daemon.put("/v1/recipients/ana", {"addresses": {"chat": "7"}, "groups": None})
        assert (ana["addresses"], ana["groups"]) == ({"chat": "7"}, [])


async def test_a_bulk_upsert_is_all_or_none(run):
    keys = {"app": {"token": "app", "role": "app"}}
    async with run(recipients={"root": {}}, keys=keys) as daemon:
        people = [{"id": "new"}, {"id": "root", "name": "Mine"}]
        refused = await daemon.http.put("/v1/recipients", json=people, headers=bearer("app"))
        assert refused.status_code == 403
        assert "[1].id" in refused.text
        assert (await daemon.http.get("/v1/recipients/new")).status_code == 404


async def test_a_bulk_upsert_applies_its_changes_in_order_however_long_it_is(run):
    filler = [{"id": f"p{number}", "groups": ["crowd"]} for number in range(600)]
    first = [{"id": "new", "name": "New", "groups": ["a"]}, {"id": "new", "language": "fr"}]
    async with run() as daemon:
        await daemon.put("/v1/recipients", [*first, *filler, {"id": "new", "groups": ["b"]}])
        new = await daemon.get("/v1/recipients/new")
        assert (new["name"], new["language"], new["groups"]) == ("New", "fr", ["b"])
        assert len((await daemon.get("/v1/groups/crowd"))["members"]) == 600


async def test_neither_the_application_nor_a_reload_undoes_what_the_person_chose(run, site):
    async with run(recipients={"root": {"language": "de"}}) as daemon:
        for name in ("ana", "root"):
            session = bearer((await daemon.post(f"/v1/recipients/{name}/sessions"))["token"])
            await daemon.put("/v1/me", {"language": "fr"}, headers=session)
        await daemon.put("/v1/recipients/ana", {"language": "es"})
        await reload(site, daemon, recipients={"root": {"language": "es"}})
        for name in ("ana", "root"):
            assert (await daemon.get(f"/v1/recipients/{name}"))["language"] == "fr"


async def test_someone_removed_from_the_config_goes_inactive_and_keeps_their_inbox(run, site):
    async with run(recipients={"root": {}}) as daemon:
        await daemon.send("Before", to="root")
        await reload(site, daemon, recipients={})
        assert await daemon.fate(await daemon.send("Away", to="root")) == ("skipped", "inactive")
        await reload(site, daemon, recipients={"root": {}})
        await daemon.send("Back", to="root")
        assert await inbox_titles(daemon, "root") == ["Back", "Away", "Before"]


async def test_groups_nest_even_in_a_circle_and_someone_reached_twice_hears_once(run, mail):
    async with run(routes=[{"to": ["group:leads"]}]) as daemon:
        await daemon.put("/v1/groups/staff", {"members": ["ana", "group:leads"]})
        await daemon.put("/v1/groups/leads", {"members": ["ana", "bob", "group:staff"]})
        await daemon.send("Hello", to=["ana", "group:staff", "group:unknown"])
        assert heard(mail, "ana") == heard(mail, "bob") == ["Hello"]
        assert await inbox_titles(daemon, "ana") == ["Hello"]


async def test_single_members_come_and_go(run, mail):
    async with run() as daemon:
        await daemon.put("/v1/groups/new/members/ana")
        await daemon.put("/v1/groups/new/members/bob")
        await daemon.call("DELETE", "/v1/groups/new/members/ana")
        await daemon.send("Hello", to="group:new")
        assert [each.address for each in mail.sent] == ["bob@"]


async def test_whoever_is_left_out_is_skipped_with_the_reason(run):
    async with run() as daemon:
        await daemon.put("/v1/recipients", [{"id": "off", "active": False}, {"id": "bare"}])
        to = ["ana", "bob", "off", "bare", "ghost"]
        event = await daemon.send("Hello", to=to, channels="mail", actor="bob")
        assert {d["recipient"]: d["reason"] for d in await daemon.deliveries(event)} == {
            "ana": "accepted",
            "bob": "actor",
            "off": "inactive",
            "bare": "no_address",
            "ghost": "unknown_recipient",
        }


async def test_a_type_can_tell_the_actor(run, mail):
    async with run() as daemon:
        await daemon.send(type="board.receipt", to="ana", actor="ana")
        assert heard(mail, "ana") == ["Receipt"]


async def test_a_types_audience_may_use_the_event_and_yields_to_the_events_own(run, site, mail):
    to = ["group:fans-of-{{ actor.id }}", "{{ payload.also }}"]
    declare(site, {"post": saying("{{ payload.n }}", to=to)}, file="posts")
    async with run() as daemon:
        await daemon.put("/v1/groups/fans-of-stranger/members/ana")
        await daemon.send(type="post", actor="stranger", payload={"n": 1})
        await daemon.send(type="post", payload={"n": 2, "also": ["ana", "bob"]})
        await daemon.send(type="post", payload={"n": 3, "also": "ana\nbob"})
        await daemon.send(type="post", actor="stranger", payload={"n": 4}, to="bob")
        assert (heard(mail, "ana"), heard(mail, "bob")) == (["1", "2"], ["2", "4"])


async def test_one_recipients_failure_never_resends_to_the_others(run, mail):
    mail.answer = lambda attempt: Outcome.try_later("full") if attempt.address == "bob@" else None
    async with run() as daemon:
        await daemon.send("Hello", to=["ana", "bob"])
        await daemon.advance(60)
        mail.answer = None
        await daemon.advance(60)
        assert heard(mail, "ana") == heard(mail, "bob") == ["Hello"]


async def test_tenants_share_no_people_groups_events_or_idempotency_keys(run, mail):
    north = bearer("north")
    async with run(keys={"north": {"token": "north", "role": "app", "tenant": "north"}}) as daemon:
        await daemon.put("/v1/groups/all/members/ana")
        key = {"Idempotency-Key": "same"}
        ours = await daemon.send("Ours", to="group:all", headers=key)
        theirs = await daemon.send("Theirs", to=["group:all", "bob"], headers=key | north)
        assert ours != theirs
        assert mail.titles == ["Ours"]
        for path in ("/v1/recipients/ana", "/v1/recipients/ana/inbox", f"/v1/events/{ours}"):
            assert (await daemon.http.get(path, headers=north)).status_code == 404
        assert (await daemon.get("/v1/groups/all", headers=north))["members"] == []


async def test_tenants_neither_replace_cancel_nor_join_each_others_events(run, mail):
    async with run() as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"mail": "ana@"}}, headers=NORTH)
        event = {"type": "board.added", "to": "ana", "subject": DOCUMENT}
        await daemon.send(**event, payload={"n": 1})
        await daemon.send(**event, payload={"n": 2}, headers=NORTH)
        south = {"Tidings-Tenant": "south"}
        await daemon.send(type="board.unassigned", to="ana", subject=DOCUMENT, headers=south)
        await daemon.post("/v1/events/cancel", {"subjects": [DOCUMENT]}, headers=south)
        await daemon.advance(100)
        assert sorted(mail.titles) == ["Added 1", "Added 2"]


@pytest.mark.parametrize(
    ("preferences", "channels"),
    [
        ({}, {"mail", "inbox"}),
        ({"board.assigned": False}, set()),
        ({"board.added": False}, {"mail", "inbox"}),
        ({"board.*": False}, set()),
        ({"notices.*": {"inbox": False}}, {"mail"}),
        ({"*": {"mail": False}}, {"inbox"}),
        ({"*": False, "board.assigned": True}, set()),
    ],
)
async def test_everything_is_on_unless_a_matching_preference_says_off(run, preferences, channels):
    async with run() as daemon:
        await daemon.put("/v1/recipients/ana/preferences", preferences)
        assert await daemon.get("/v1/recipients/ana/preferences") == preferences
        event = await daemon.send(type="board.assigned", to="ana")
        assert {d["channel"] for d in await daemon.deliveries(event, status="sent")} == channels
        assert len(await daemon.deliveries(event, reason="preference")) == 2 - len(channels)
        mandatory = await daemon.send(type="board.receipt", to="ana")
        assert len(await daemon.deliveries(mandatory, status="sent")) == 2


@pytest.mark.parametrize(
    ("path", "change", "reason"),
    [
        ("/v1/recipients/ana/preferences", {"*": False}, "preference"),
        ("/v1/groups/inner", {"members": []}, "left_audience"),
        ("/v1/recipients/ana", {"active": False}, "inactive"),
        ("/v1/recipients/ana", {"addresses": None}, "no_address"),
    ],
)
async def test_a_held_message_is_checked_again_when_it_leaves(run, path, change, reason):
    async with run() as daemon:
        await daemon.put("/v1/groups/outer/members/group:inner")
        await daemon.put("/v1/groups/inner/members/ana")
        event = await daemon.send(type="board.added", to="group:outer", channels="mail")
        await daemon.put(path, change)
        await daemon.advance(100)
        assert await daemon.fate(event) == ("skipped", reason)


async def test_deleting_a_recipient_takes_their_pending_messages_along(run, mail):
    mail.answer = FAULT
    async with run(channels={"mail": scripted()}) as daemon:
        await daemon.send("Queued", to=["ana", "bob"])
        await daemon.send(type="board.added", to="ana")
        await daemon.call("DELETE", "/v1/recipients/ana")
        mail.answer = None
        await daemon.advance(100)
        assert [each.address for each in mail.sent] == ["bob@"]
        assert (await daemon.stats("mail"))["queued"] == 0
