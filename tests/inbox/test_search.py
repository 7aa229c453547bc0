"""Finding items by their words, and the filters."""

from datetime import UTC, datetime

import pytest

from daemon.model.search import LONGEST_INDEX, terms_of, words_of
from tests.catalog.support import DOCUMENT
from tests.questions.support import YES_NO
from tests.support.people import DAY, HOUR

ESCALATING = [{"types": "disk", "to": ["ana", "bob"], "escalate": [{"after": "1h", "to": "bob"}]}]


async def titles(daemon, name="ana", **params):
    page = await daemon.get("/v1/inbox", headers=getattr(daemon, name), params=params)
    return [item["title"] for item in page["items"]]


async def post(daemon, title, **fields):
    given = {"type": "posted", "subject": DOCUMENT, "payload": {"title": title}, "to": "ana"}
    return await daemon.publish(**given | fields)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Échec", "echec"),
        ("echec", " ÉCHEC "),
        ("E\u0301chec", "échec"),
        ("Straße", "STRASSE"),
        ("Cœur d\u2019or", "coeur d'or"),
        ("Łódź", "lodz"),
        ("ПРИВЕТ", "привет"),
        ("备份失败了", "失败"),
    ],
)
def test_case_and_accents_are_ignored(text, query):
    assert terms_of(query)
    assert all(term in words_of(text) for term in terms_of(query))


def test_the_words_of_a_huge_text_are_bounded():
    assert len(words_of(" ".join(map(str, range(500_000))))) == LONGEST_INDEX


async def test_every_word_must_be_in_the_title_or_text(run):
    async with run() as daemon:
        await daemon.send("Échec", body="Backup of /srv: 100% full", to="ana", payload={"a": "zed"})
        await daemon.send("Backup done", to="ana")
        await daemon.send("Log", body="line\n" * 5000 + "Ünusual", to="ana")
        await daemon.send("Bob's backup", to="bob")
        assert await titles(daemon, q="BACKUP") == ["Backup done", "Échec"]
        assert await titles(daemon, q="backup echec ") == await titles(daemon, q="%") == ["Échec"]
        assert await titles(daemon, q="unusual") == ["Log"]
        for query in ("zed", "title", "_", "' OR 1=1 --"):
            assert await titles(daemon, q=query) == []
        assert len(await titles(daemon, q=" ")) == len(await titles(daemon, q="\0")) == 3


async def test_a_search_has_pages(run):
    async with run() as daemon:
        events = [{"title": f"{'odd' if n % 2 else 'even'} {n}", "to": "ana"} for n in range(10)]
        await daemon.post("/v1/events/batch", events)
        first = await daemon.get("/v1/recipients/ana/inbox", params={"q": "odd", "limit": 3})
        assert await titles(daemon, q="odd", before=first["next_cursor"]) == ["odd 3", "odd 1"]


async def test_a_declared_text_is_found_at_once_in_the_readers_language(run):
    async with run() as daemon:
        await daemon.put("/v1/recipients/ana", {"language": "fr"})
        await post(daemon, "Été", actor="bob")
        assert await titles(daemon, q="publie ete") == ["Bob a publié Été"]
        later = datetime.fromtimestamp(daemon.clock.now() + HOUR / 2, UTC).isoformat()
        await post(daemon, "Hiver", actor="bob", send_at=later)
        await daemon.advance(HOUR)
        assert await titles(daemon, q="publie hiver") == ["Bob a publié Hiver"]


async def test_it_is_found_after_history_has_forgotten_it_but_not_by_an_erased_name(run, site):
    async with run(retention={"history": "1d"}) as daemon:
        await post(daemon, "Summer", actor="bob")
        await daemon.advance(2 * DAY)
        assert site.query("SELECT archived FROM events") == [(1,)]
        assert await titles(daemon, q="bob summer") == ["Bob posted Summer"]
        await daemon.call("DELETE", "/v1/recipients/bob")
        await daemon.settle()
        assert await titles(daemon, q="bob") == []
        assert len(await titles(daemon, q="summer")) == 1


async def test_an_update_is_found_by_its_new_text(run):
    async with run() as daemon:
        first = await daemon.send("Starting", to="ana")
        await daemon.send("Finished", replaces=first)
        assert (await titles(daemon, q="start"), await titles(daemon, q="fin")) == (
            [],
            ["Finished"],
        )


async def test_filters_by_type_and_read_state_combine(run):
    async with run() as daemon:
        for kind in ("backup", "backup.failed", "backups", None):
            await daemon.send(f"Of {kind}", type=kind, to="ana")
        await daemon.post("/v1/inbox/read-all", headers=daemon.ana)
        await daemon.send("New", type="backup", to="ana")
        assert await titles(daemon, type="backup") == ["New", "Of backup"]
        assert await titles(daemon, type="backup.*", q="of") == ["Of backup.failed", "Of backup"]
        assert await titles(daemon, unread=True) == ["New"]
        assert await titles(daemon, unread=False, type="backup") == ["Of backup"]
        await post(daemon, "x", actor="bob")
        seen = (await daemon.get("/v1/me/types", headers=daemon.ana))["items"]
        assert [(each["type"], each["declared"]) for each in seen] == [
            *((name, False) for name in ("backup", "backup.failed", "backups")),
            ("posted", True),
        ]
        assert (await daemon.get("/v1/me/types", headers=daemon.bob))["items"] == []


async def test_what_needs_action_until_someone_has_seen_to_it(run, site):
    async with run(routes=ESCALATING) as daemon:
        await daemon.send("Plain", to="ana")
        await daemon.send(type="asked", subject=DOCUMENT, to="ana")
        acked, cancelled = [await daemon.send(title, type="disk") for title in ("Acked", "Off")]
        await daemon.send("Resolved", type="disk", alert={"key": "sda"})
        answered = await daemon.send("Answered", to=["ana", "bob"], actions=YES_NO)
        await daemon.send("Expired", to="ana", actions=YES_NO, answer_within="10m")
        await daemon.post("/v1/inbox/read-all", headers=daemon.ana)
        bob = daemon.bob
        left = ["Expired", "Answered", "Resolved", "Off", "Acked", "Asked"]
        subject = f"/v1/subjects/{DOCUMENT['type']}/{DOCUMENT['id']}"
        for end in (
            lambda: daemon.advance(600),
            lambda: daemon.post(f"/v1/events/{answered}/answer", {"answer": "no"}, headers=bob),
            lambda: daemon.send(type="disk", alert={"key": "sda", "status": "resolved"}),
            lambda: daemon.post("/v1/events/cancel", {"ids": [cancelled]}),
            lambda: daemon.post(f"/v1/events/{acked}/ack", headers=bob),
            lambda: daemon.put(subject, {"resolved": True}),
        ):
            page = await daemon.get("/v1/inbox", headers=daemon.ana)
            assert await titles(daemon, needs_action=True) == left
            assert (
                page["needs_action"] == sum(i["needs_action"] for i in page["items"]) == len(left)
            )
            await end()
            await daemon.advance(3)
            left.pop(0)
        assert await titles(daemon, needs_action=True) == []
        assert len(await titles(daemon, needs_action=False)) == 7
        assert site.query("SELECT max(awaits) FROM inbox") == [(0,)]


async def test_an_item_says_who_has_acknowledged_it_or_that_it_was_cancelled(run):
    fields = ("can_acknowledge", "acknowledged_by", "acknowledged_by_name", "cancelled")
    async with run(routes=ESCALATING) as daemon:
        by_bob, by_key, cancelled, _ = [await daemon.send(str(n), type="disk") for n in range(4)]
        done = await daemon.post(f"/v1/events/{by_bob}/ack", headers=daemon.bob)
        await daemon.post(f"/v1/events/{by_key}/ack")
        await daemon.post("/v1/events/cancel", {"ids": [cancelled]})
        late = await daemon.post(f"/v1/events/{cancelled}/ack", headers=daemon.ana)
        items = (await daemon.get("/v1/inbox", headers=daemon.ana))["items"][::-1]
    assert late == {"acknowledged_at": None, "acknowledged_by": None, "cancelled": True}
    assert items[0]["acknowledged_at"] == done["acknowledged_at"]
    assert [tuple(item[name] for name in fields) for item in items] == [
        (False, "bob", "Bob", False),
        (False, "key admin", None, False),
        (False, None, None, True),
        (True, None, None, False),
    ]


async def test_an_alert_that_a_later_event_cancels_wants_nothing_more(run):
    routes = [ESCALATING[0] | {"types": "disk.low"}]
    async with run(routes=routes, retention={"history": "1d"}) as daemon:
        await daemon.send(type="disk.low", subject=DOCUMENT)
        await daemon.send(type="disk.freed", subject=DOCUMENT, to="ana")
        event = (await daemon.get("/v1/events", params={"type": "disk.low"}))["items"][0]["id"]
        assert (await daemon.post(f"/v1/events/{event}/ack", headers=daemon.bob))["cancelled"]
        for _ in range(2):
            item = (await daemon.get("/v1/inbox", headers=daemon.bob))["items"][0]
            assert (item["cancelled"], item["can_acknowledge"]) == (True, False)
            assert await titles(daemon, "bob", needs_action=True) == []
            await daemon.advance(2 * DAY)


@pytest.mark.parametrize("ending", ["ack", "resolve"])
async def test_an_item_that_a_mute_has_kept_from_an_update_still_follows_its_alert(
    run, site, ending
):
    async with run(routes=ESCALATING) as daemon:
        await daemon.send("Full", type="disk", alert={"key": "sda"})
        await daemon.advance(60)
        await daemon.post("/v1/mutes", {"types": "disk", "duration": "1h"})
        await daemon.send("Fuller", type="disk", alert={"key": "sda"})
        await daemon.advance(60)
        await daemon.post(f"/v1/alerts/sda/{ending}")
        await daemon.advance(60)
        [item] = (await daemon.get("/v1/inbox", headers=daemon.ana))["items"]
        assert {item[name] for name in ("needs_action", "can_acknowledge", "cancelled")} == {False}
        assert item["acknowledged_by"] == ("key admin" if ending == "ack" else None)
        assert site.query("SELECT max(awaits) FROM inbox") == [(0,)]


async def test_an_open_alert_can_be_acknowledged_though_its_event_was_cancelled(run):
    async with run(routes=ESCALATING) as daemon:
        event = await daemon.send("Full", type="disk", alert={"key": "sda"})
        await daemon.post("/v1/events/cancel", {"ids": [event]})
        assert (await daemon.post("/v1/alerts/sda/ack"))["acknowledged_by"] == "key admin"


async def test_erasure_takes_their_name_off_what_they_acknowledged_late(run):
    async with run(routes=ESCALATING, retention={"history": "1d"}) as daemon:
        event = await daemon.send("Full", type="disk")
        await daemon.advance(2 * HOUR)
        await daemon.advance(2 * DAY)
        await daemon.post(f"/v1/events/{event}/ack", headers=daemon.ana)
        await daemon.call("DELETE", "/v1/recipients/ana")
        [item] = (await daemon.get("/v1/inbox", headers=daemon.bob))["items"]
    assert (bool(item["acknowledged_at"]), item["acknowledged_by"]) == (True, None)


async def test_a_deleted_subjects_data_is_no_longer_found(run):
    subject = f"/v1/subjects/{DOCUMENT['type']}/{DOCUMENT['id']}"
    async with run() as daemon:
        await daemon.put(subject, {"data": {"customer": "Zelda"}})
        await daemon.send(type="ticket", subject=DOCUMENT, to="ana")
        assert await titles(daemon, q="zelda") == ["Ticket of Zelda"]
        await daemon.call("DELETE", subject)
        assert (await titles(daemon, q="zelda"), len(await titles(daemon, q="ticket"))) == ([], 1)
