"""Archiving, undoing that, and marking unread."""

from tests.catalog.support import DOCUMENT
from tests.inbox.test_search import ESCALATING, titles
from tests.inbox.test_stream import tab, unread
from tests.support.consistency import broken_rules
from tests.support.people import DAY, HOUR


async def rows(daemon, *names):
    for title in names:
        await daemon.send(title, to="ana")
    items = (await daemon.get("/v1/inbox", headers=daemon.ana))["items"]
    return [item["id"] for item in reversed(items)]


async def do(daemon, path, body=None):
    return await daemon.post(f"/v1/inbox/{path}", body, headers=daemon.ana)


async def test_an_archived_item_leaves_list_and_count_and_comes_back_as_it_was(run, site):
    async with run() as daemon:
        one, two = await rows(daemon, "One", "Two")
        await do(daemon, f"{two}/read")
        assert (await do(daemon, f"{one}/archive"))["unread"] == 0
        assert (await do(daemon, "archive", {"ids": [one, two, "x"]}))["archived"] == 1
        assert await titles(daemon) == []
        assert await titles(daemon, archived=True) == ["Two", "One"]
        assert await titles(daemon, archived=True, q="one") == ["One"]
        await do(daemon, "read-all")
        assert (await do(daemon, "unarchive", {"ids": [one, two]}))["unarchived"] == 2
        assert await titles(daemon, unread=True) == ["One"]
        assert (await do(daemon, f"{two}/unread"))["unread"] == 2
    assert broken_rules(site) == []


async def test_all_read_leaves_what_needs_action_and_undo_only_undoes_itself(run):
    async with run(routes=ESCALATING) as daemon:
        earlier, *_ = await rows(daemon, "Earlier", "Read")
        await daemon.send("Disk", type="disk")
        await do(daemon, f"{earlier}/archive")
        await do(daemon, "read-all")
        await rows(daemon, "Unread")
        done = await do(daemon, "archive", {"all_read": True})
        assert (done["archived"], await titles(daemon)) == (1, ["Unread", "Disk"])
        await do(daemon, "unarchive", {"undo": done["undo"]})
        assert await titles(daemon, archived=True) == ["Earlier"]


async def test_nobody_changes_another_persons_rows(run):
    async with run() as daemon:
        one, two = await rows(daemon, "One", "Two")
        undo = (await do(daemon, f"{two}/archive"))["undo"]
        for action in ("archive", "unarchive", "unread"):
            reply = await daemon.http.post(f"/v1/inbox/{one}/{action}", headers=daemon.bob)
            assert reply.status_code == 404
        await daemon.post("/v1/inbox/archive", {"ids": [one]}, headers=daemon.bob)
        await daemon.post("/v1/inbox/unarchive", {"undo": undo}, headers=daemon.bob)
        assert await titles(daemon) == ["One"]
        assert (
            await daemon.http.post("/v1/recipients/ana/inbox/archive", json={})
        ).status_code == 422


async def test_an_update_that_wakes_brings_it_back(run):
    async with run() as daemon:
        event = await daemon.send("Warm", to="ana")
        await do(daemon, "archive", {"ids": await rows(daemon)})
        await daemon.send("Hot", replaces=event, priority="critical")
        assert await titles(daemon, unread=True) == ["Hot"]


async def test_archived_counts_as_read_for_escalation_and_retention(run, site, providers):
    step = {"after": "1h", "channels": "mail", "if_unread": True}
    routes = [{"to": "ana", "channels": "inbox", "escalate": [step]}]
    async with run(routes=routes, retention={"read_inbox": "1d"}) as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"mail": "ana@"}})
        await daemon.send("One")
        await do(daemon, "archive", {"ids": await rows(daemon)})
        await daemon.advance(2 * HOUR)
        assert (providers["mail"].sent, await titles(daemon, archived=True)) == ([], ["One"])
        await daemon.advance(DAY)
        assert await titles(daemon, archived=True) == []
    assert broken_rules(site) == []


async def test_erasure_finds_archived_and_hidden_rows_that_history_has_forgotten(run, site):
    async with run(retention={"history": "1d"}) as daemon:
        await daemon.send("Hidden", to="group:*", subject=DOCUMENT)
        await daemon.send("Archived", to="group:*")
        await daemon.put(f"/v1/subjects/{DOCUMENT['type']}/{DOCUMENT['id']}", {"hidden": True})
        await do(daemon, "archive", {"ids": await rows(daemon)})
        await daemon.advance(2 * DAY)
        await daemon.call("DELETE", "/v1/recipients/ana")
        assert site.query("SELECT DISTINCT recipient FROM inbox") == [("bob",)]


async def test_a_change_that_leaves_the_count_is_streamed_too(run):
    changed = unread(0).replace("unread", "changed")
    subject = f"/v1/subjects/{DOCUMENT['type']}/{DOCUMENT['id']}"
    async with run(routes=ESCALATING) as daemon:
        acked, cancelled = [await daemon.send(t, type="disk", subject=DOCUMENT) for t in "AB"]
        await do(daemon, "read-all")
        first, _ = await rows(daemon)
        async with tab(daemon, daemon.ana) as opened:
            for change in (
                lambda: daemon.post(f"/v1/events/{acked}/ack", headers=daemon.bob),
                lambda: daemon.post("/v1/events/cancel", {"ids": [cancelled]}),
                lambda: do(daemon, f"{first}/archive"),
                lambda: daemon.put(subject, {"data": {"title": "Edited"}}),
                lambda: daemon.put(subject, {"hidden": True}),
            ):
                await change()
                assert await opened.next() == changed
