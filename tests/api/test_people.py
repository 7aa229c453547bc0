"""Changing people one field at a time or many at once, groups, and the audience of everyone."""

import pytest

from tests.support.people import HOUR, change, got, run_with_people
from tests.support.scripted import scripted_chat

MAIL = {"type": "email", "host": "127.0.0.1", "from": "a@example.org", "enabled": False}


@pytest.fixture
async def daemon(site):
    async with site.run(
        channels={"mail": MAIL, "chat": scripted_chat()},
        recipients={"boss": {"groups": ["board"]}},
        groups={"empty": {}},
    ) as daemon:
        yield daemon


async def patch(daemon, name, **fields):
    return await daemon.call("PATCH", f"/v1/recipients/{name}", fields)


async def test_one_address_or_group_changes_without_touching_the_others(daemon):
    ann = await patch(daemon, "ann", addresses={"email": "a@x.org", "chat": "1"}, join=["a", "b"])
    assert ann["is_new"]
    ann = await patch(daemon, "ann", addresses={"email": "ann@x.org"}, join=["c"], leave=["a"])
    assert (ann["addresses"], ann["groups"]) == ({"email": "ann@x.org", "chat": "1"}, ["b", "c"])
    assert (await patch(daemon, "ann", addresses={"email": None}))["addresses"] == {"chat": "1"}
    assert (await patch(daemon, "ann", addresses={}))["addresses"] == {"chat": "1"}
    assert (await patch(daemon, "ann", addresses=None))["addresses"] == {}


async def test_a_new_address_is_not_hidden_by_one_under_the_channels_id(daemon):
    await patch(daemon, "dee", addresses={"mail": "old@x.org"})
    dee = await patch(daemon, "dee", addresses={"email": "new@x.org"})
    assert dee["addresses"] == {"email": "new@x.org"}


async def test_a_slip_in_an_ids_case_makes_no_second_person(daemon):
    await patch(daemon, "ann")
    refusal = await daemon.http.patch("/v1/recipients/Ann", json={})
    assert (refusal.status_code, 'differs from "ann"' in refusal.json()["detail"]) == (422, True)
    assert (await patch(daemon, "Ann", exact_case=True))["is_new"]


async def test_a_patch_that_a_reload_would_undo_is_refused(daemon):
    for fields in ({"name": "Boss"}, {"leave": ["board"]}):
        assert (await daemon.http.patch("/v1/recipients/boss", json=fields)).status_code == 403
    assert (await patch(daemon, "boss", join=["members"]))["groups"] == ["board", "members"]


async def test_a_patch_says_when_the_persons_own_choice_wins(daemon):
    await patch(daemon, "ann")
    token = (await daemon.post("/v1/recipients/ann/sessions"))["token"]
    await daemon.put("/v1/me", {"language": "fr"}, headers={"Authorization": f"Bearer {token}"})
    ann = await patch(daemon, "ann", language="de")
    assert (ann["language"], ann["warnings"]) == (
        "fr",
        ["ann has chosen their own language, which wins"],
    )


async def test_an_upsert_names_every_mistake_at_once_by_person(daemon):
    people = [
        {"id": "ann", "addresses": {"email": "ann at home"}, "groups": ["members"]},
        {"id": "bob", "addresses": {"smss": "+1"}, "groups": ["Members"]},
        {"id": "cleo", "timezone": "Paris", "language": "French"},
        {"id": "dan", "active": "maybe", "addresses": {"email": "dan@"}},
        "eve",
    ]
    problem = (await daemon.http.put("/v1/recipients", json=people)).json()
    assert [(e["field"], e.get("recipient")) for e in problem["errors"]] == [
        ("[0].addresses.email", "ann"),
        ("[2].language", "cleo"),
        ("[2].timezone", "cleo"),
        ("[3].active", "dan"),
        ("[3].addresses.email", "dan"),
        ("[4]", None),
    ]
    kind, group = problem["warnings"]
    assert "smss" in kind
    assert group == 'bob: the group "Members" differs from "members" only in letter case'
    assert len((await daemon.get("/v1/recipients"))["items"]) == 1

    del people[0]["addresses"]
    assert await daemon.put("/v1/recipients", people[:2]) == {"saved": 2, "warnings": [kind, group]}
    assert await daemon.put("/v1/recipients", people[:1]) == {"saved": 1}


async def test_groups_are_listed_in_pages_and_within_their_tenant(daemon):
    await daemon.put("/v1/groups/all", {"members": ["boss", "ann", "group:board"]})
    await daemon.put("/v1/groups/board/members/boss")
    await daemon.put("/v1/groups/theirs/members/x", headers={"Tidings-Tenant": "north"})
    first = await daemon.get("/v1/groups?limit=2")
    rest = await daemon.get("/v1/groups", params={"before": first["next_cursor"]})
    assert [*first["items"], *rest["items"]] == [
        {"id": "all", "size": 3, "first_members": ["ann", "boss", "group:board"]},
        {"id": "board", "size": 1, "first_members": ["boss"]},
        {"id": "empty", "size": 0, "first_members": []},
    ]


async def test_everyone_is_the_tenants_active_people(site, providers, monkeypatch):
    monkeypatch.setattr("daemon.routing.router.SMALL_AUDIENCE", 2)
    monkeypatch.setattr("daemon.routing.router.CHUNK", 2)
    names = ["ana", "ben", "cleo", "dan", "eve"]
    async with run_with_people(site, *names, routes=[{"types": "x", "to": "group:*"}]) as daemon:
        assert (await daemon.get("/v1/status"))["reload"]["warnings"] == []
        await change(daemon, "ben", active=False)
        await change(daemon, "cleo", name='"active":false', groups=["board"])
        stranger = {"addresses": {"mail": "zoe@"}}
        await daemon.put("/v1/recipients/zoe", stranger, headers={"Tidings-Tenant": "north"})
        event = await daemon.send("News", to=["group:*", "group:board", "eve"], channels="mail")
        active = ["ana", "cleo", "dan", "eve"]
        assert sorted(d["recipient"] for d in await daemon.deliveries(event)) == active
        assert sorted(got(providers["mail"])) == [(f"{name}@", "News") for name in active]
        assert (await daemon.get("/v1/groups/*"))["members"] == active


async def test_everyone_can_be_in_a_group_and_wait_but_has_no_members_to_set(site, providers):
    async with run_with_people(site, "ana", "ben") as daemon:
        await daemon.put("/v1/groups/club", {"members": ["group:*"]})
        await daemon.send("Later", to="group:club", send_at=daemon.clock.now() + HOUR)
        await change(daemon, "ben", active=False)
        await daemon.advance(HOUR)
        assert got(providers["mail"]) == [("ana@", "Later")]
        for path, body in (("groups/*", {"members": []}), ("recipients/ana", {"groups": ["*"]})):
            reply = await daemon.http.put(f"/v1/{path}", json=body)
            assert (reply.status_code, "built in" in reply.text) == (422, True)
