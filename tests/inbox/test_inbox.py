"""The inbox through its API."""

import pytest

from daemon.channels import Outcome
from tests.catalog.support import DOCUMENT
from tests.routing.support import inbox_titles

DAY = 86400
SUBJECT = "/v1/subjects/document/1"
POST = {"type": "posted", "actor": "bob", "subject": DOCUMENT, "payload": {"title": "Rota"}}
ASK = {"type": "asked", "subject": DOCUMENT}


async def rows(daemon, name="ana"):
    return (await daemon.get(f"/v1/recipients/{name}/inbox"))["items"]


async def counts(daemon, name="ana"):
    found = await daemon.get(f"/v1/recipients/{name}/inbox/count")
    return found["unread"], found["open"]


def everything_stored(site):
    return [f"{t} {row}" for t in site.tables() for row in site.query(f"SELECT * FROM {t}")]


async def test_a_row_is_rendered_when_read_with_a_link_for_each_medium(run):
    tenant = {"base_url": "https://app.test/x/", "app_scheme": "app"}
    async with run(tenants={"default": tenant}) as daemon:
        await daemon.send(**POST, to="ana")
        [row] = (await daemon.get("/v1/inbox", headers=daemon.ana))["items"]
        assert (row["title"], row["actor"]["id"], row["subject"]) == (
            "Bob posted Rota",
            "bob",
            DOCUMENT,
        )
        assert (row["payload"], row["payload_version"], row["read_at"]) == (
            POST["payload"],
            1,
            None,
        )
        assert row["links"] == {
            "web": "/posts/1",
            "email": "https://app.test/x/posts/1",
            "mobile": "app://posts/1",
        }
        await daemon.put("/v1/me", {"language": "fr-CA"}, headers=daemon.ana)
        assert await inbox_titles(daemon, "ana") == ["Bob a publié Rota"]


async def test_only_its_owner_marks_a_row_read_and_only_once(run):
    async with run() as daemon:
        for title in "abc":
            await daemon.send(title, to=["ana", "bob"])
        path = f"/v1/inbox/{(await rows(daemon))[0]['id']}/read"
        assert (await daemon.http.post(path, headers=daemon.bob)).status_code == 404
        assert (await daemon.post(path, headers=daemon.ana))["count"] == 2
        read_at = (await rows(daemon))[0]["read_at"]
        await daemon.advance(5)
        assert (await daemon.post(path, headers=daemon.ana))["count"] == 2
        assert (await daemon.post("/v1/inbox/read-all", headers=daemon.ana))["count"] == 0
        assert (await rows(daemon))[0]["read_at"] == read_at
        assert await counts(daemon, "bob") == (3, 0)


async def test_a_page_has_50_rows_or_up_to_100_and_a_malformed_cursor_is_the_top(run):
    async with run() as daemon:
        await daemon.post("/v1/events/batch", [{"title": str(n), "to": "ana"} for n in range(120)])

        async def page(**params):
            return await daemon.get("/v1/inbox", params=params, headers=daemon.ana)

        top, most = await page(), await page(limit=1000)
        assert top.keys() == {"items", "next_cursor", "unread", "open", "needs_action"}
        assert (len(top["items"]), len(most["items"]), top["unread"]) == (50, 100, 120)
        rest = await page(before=most["next_cursor"])
        assert (rest["items"][0]["title"], rest["next_cursor"]) == ("19", None)
        for cursor in ("", "nonsense", "é", "A" * 22, "_" * 22, top["next_cursor"][:-3]):
            assert await page(before=cursor) == top


async def test_unread_rows_and_open_requests_outlast_history_and_read_rows_go(run, site):
    async with run() as daemon:
        await daemon.send("Forgettable", to="ana")
        await daemon.send(**ASK, to="ana")
        await daemon.post("/v1/recipients/ana/inbox/read-all")
        event = await daemon.send(**POST, to="ana")
        await daemon.post("/v1/events/cancel", {"ids": [event]})
        await daemon.advance(89 * DAY)
        assert (await daemon.get("/v1/events"))["items"] == []
        assert len(await rows(daemon)) == 3
        await daemon.advance(2 * DAY)
        assert await inbox_titles(daemon, "ana") == ["Bob posted Rota", "Asked"]
        assert await counts(daemon) == (1, 1)
        assert not any("Forgettable" in line for line in everything_stored(site))


async def test_live_data_is_preferred_and_the_snapshot_is_the_fallback(run):
    async with run() as daemon:
        await daemon.send(**POST, to="ana")
        await daemon.send(type="due", to="ana", subject=DOCUMENT, payload={"day": "2026-05-03"})
        await daemon.put(SUBJECT, {"data": {"title": "New rota", "day": "no date"}})
        await daemon.put(SUBJECT, {"hidden": False})
        assert await inbox_titles(daemon, "ana") == ["Due May 3, 2026", "Bob posted New rota"]
        assert (await rows(daemon))[1]["payload"] == {"title": "Rota"}
        await daemon.call("DELETE", SUBJECT)
        assert (await rows(daemon))[1]["title"] == "Bob posted Rota"


async def test_a_hidden_subject_leaves_list_and_count_even_once_deleted(run):
    async def seen():
        return [(len(await rows(daemon, n)), *await counts(daemon, n)) for n in ("ana", "bob")]

    async with run() as daemon:
        await daemon.send(**ASK, to=["ana", "bob"])
        await daemon.put(SUBJECT, {"hidden": True, "visible_to": ["bob"]})
        await daemon.send(**ASK, to=["ana", "bob"])
        assert await seen() == [(0, 0, 0), (2, 2, 2)]
        await daemon.put(SUBJECT, {"hidden": False})
        assert await seen() == [(2, 2, 2), (2, 2, 2)]
        await daemon.put(SUBJECT, {"hidden": True})
        await daemon.call("DELETE", SUBJECT)
        assert await seen() == [(0, 0, 0), (0, 0, 0)]


async def test_reading_and_resolving_never_touch_each_other(run):
    async with run() as daemon:
        await daemon.send(**ASK, to=["ana", "bob"])
        await daemon.post("/v1/inbox/read-all", headers=daemon.ana)
        assert await counts(daemon) == (0, 1)
        await daemon.put(SUBJECT, {"resolved": True})
        assert (await counts(daemon), await counts(daemon, "bob")) == ((0, 0), (1, 0))
        await daemon.send(**ASK, to="ana")
        assert [row["open"] for row in await rows(daemon)] == [True, False]


@pytest.mark.slow
async def test_deleting_a_subject_resolves_requests_that_are_still_being_expanded(run):
    async with run() as daemon:
        await daemon.put("/v1/groups/all", {"members": [*map(str, range(20_000)), "ana"]})
        await daemon.publish(**ASK, to="group:all")
        await daemon.call("DELETE", SUBJECT)
        await daemon.settle()
        assert await counts(daemon) == (1, 0)


async def test_a_deleted_actor_becomes_someone_even_if_the_id_is_used_again(run):
    async with run() as daemon:
        await daemon.send(**POST, to="ana")
        await daemon.call("DELETE", "/v1/recipients/bob")
        await daemon.put("/v1/recipients/bob", {"name": "Another"})
        [row] = await rows(daemon)
        assert (row["title"], row["actor"]) == ("someone posted Rota", None)


async def test_deleting_a_recipient_leaves_nothing_of_theirs_in_any_table(run, site, providers):
    providers["mail"].answer = Outcome.address_gone("no such mailbox")
    person = {"name": "zoë-q", "groups": ["all"], "addresses": {"mail": "zoë-q@example.org"}}
    async with run() as daemon:
        await daemon.put("/v1/recipients/zoë-q", person)
        await daemon.send("Bounces", to="group:all")
        await daemon.advance(15 * DAY)
        await daemon.advance(30 * DAY)
        await daemon.put("/v1/recipients/zoë-q/preferences", {"posted": False})
        await daemon.post("/v1/recipients/zoë-q/sessions")
        await daemon.send("Later", to="group:all", send_at="8000-01-01T00:00:00Z")
        await daemon.send("Deed", to="ana", actor="zoë-q", subject=DOCUMENT)
        await daemon.put(SUBJECT, {"visible_to": ["zoë-q"]})
        await daemon.call("DELETE", "/v1/recipients/zoë-q")
        assert [line for line in everything_stored(site) if "zoë-q" in line] == []
        assert (await daemon.get(SUBJECT))["hidden"]
        assert await rows(daemon) == []
