"""Large work goes in bounded steps, and ends as it would have in one. The steps are made tiny."""

import asyncio

import pytest

from daemon.channels import Outcome
from daemon.routing import cancellation
from daemon.store.history import EventFilter
from tests.catalog.support import DOCUMENT, declare, saying
from tests.support.consistency import broken_rules
from tests.support.people import got, replay, run_with_people
from tests.support.scripted import scripted, scripted_push

NAMES = [f"p{number:02}" for number in range(23)]


@pytest.fixture(autouse=True)
def tiny_steps(monkeypatch):
    for name in (
        "inbox.marking._STEP",
        "inbox.subjects._STEP",
        "people.erasure._STEP",
        "people.groups._STEP",
        "queue.admission._EVICTED_AT_ONCE",
        "queue.admission._EVICTED_A_STEP",
        "routing.audience._MEMBERS_A_PAGE",
        "routing.cancellation._ROWS_A_STEP",
        "routing.router._ROWS_A_REQUEST",
        "store.queue._ROWS_A_STEP",
    ):
        monkeypatch.setattr(f"daemon.{name}", 4)
    monkeypatch.setattr("daemon.api.routes.upsert._ROWS_A_PART", 20)


@pytest.fixture
async def daemon(site):
    async with run_with_people(site, channels={"mail": scripted(queue_limit=2)}) as daemon:
        people = [{"id": name, "addresses": {"mail": f"{name}@"}} for name in NAMES]
        await daemon.put("/v1/recipients", people)
        yield daemon
        await daemon.settle()
        assert broken_rules(site) == []


async def counts(daemon, event):
    return (await daemon.get(f"/v1/events/{event}"))["counts"]


async def test_a_batch_for_few_people_has_its_rows_when_the_reply_comes(daemon, site):
    events = [{"title": str(n), "to": NAMES, "channels": ["inbox"]} for n in range(30)]
    await daemon.post("/v1/events/batch", events)
    assert site.query("SELECT count(*) FROM inbox") == [(30 * len(NAMES),)]
    items = (await daemon.get("/v1/recipients/p00/inbox"))["items"]
    assert [item["title"] for item in items] == [str(n) for n in reversed(range(30))]


async def test_overlapping_groups_reach_everyone_once(daemon, site):
    groups = {"a": NAMES[::2], "b": NAMES[:9], "c": [*NAMES[15:], "group:b"]}
    for name, members in groups.items():
        await daemon.put(f"/v1/groups/{name}", {"members": members})
    await daemon.send("Hi", to=["group:a", "group:c", "p13"], channels=["inbox"])
    expected = sorted({*NAMES[::2], *NAMES[:9], *NAMES[15:], "p13"})
    assert site.query("SELECT recipient FROM deliveries ORDER BY 1") == [(n,) for n in expected]


async def test_someones_many_devices_are_paged_and_each_is_sent_to_once(
    site, providers, monkeypatch
):
    monkeypatch.setattr("daemon.routing.audience.audience_page.__defaults__", (3,))
    devices = {"ana": 2, "bo": 8, "cy": 3}
    async with run_with_people(site, *devices, channels={"push": scripted_push()}) as daemon:
        for name, count in devices.items():
            for number in range(count):
                device = {"endpoint": f"service/{name}{number}", "keys": {}}
                await daemon.post(f"/v1/recipients/{name}/push-subscriptions", device)
        event = await daemon.send("Hi", to=list(devices))
        assert await counts(daemon, event) == {"sent": 13 + 3}
    assert len({each.address for each in providers["push"].sent}) == 13


async def test_a_groups_members_are_replaced(daemon):
    for members in (NAMES[:15], [*NAMES[3::2], "group:a", "group:b"], NAMES[20:], []):
        assert (await daemon.put("/v1/groups/g", {"members": members[::-1]}))["members"] == members


async def test_one_refused_person_keeps_all_of_a_long_upsert_out(daemon, monkeypatch):
    monkeypatch.setattr(
        "tests.support.scripted.Scripted.check_address", lambda _, address: str(int(address))
    )
    people = [
        {"id": f"new{n}", "addresses": {"mail": address}} for n, address in enumerate("1234567x")
    ]
    refused = await daemon.http.put("/v1/recipients", json=people)
    assert refused.json()["field"] == "[7].addresses.mail"
    assert (await daemon.http.get("/v1/recipients/new0")).status_code == 404


async def test_cancelling_stops_and_counts_every_delivery(daemon):
    await daemon.post("/v1/channels/mail/pause")
    subject = {"type": "a", "id": "1"}
    events = [await daemon.send("Hi", to=NAMES, channels=["mail"], subject=subject) for _ in "ab"]
    assert await daemon.post("/v1/events/cancel", {"subjects": [subject]}) == {"cancelled": 46}
    assert [await counts(daemon, event) for event in events] == [{"cancelled": 23}] * 2


async def test_a_cancellation_that_was_cut_short_still_sends_nothing(daemon, providers):
    await daemon.post("/v1/channels/mail/pause")
    event = await daemon.send("Hi", to=NAMES, channels=["mail"])
    wanted = cancellation.Cancellation(EventFilter(), [int(event)])
    await daemon.services.store.write(lambda tx: cancellation.cancel_some(tx, wanted, 0))
    assert await counts(daemon, event) == {"cancelled": 4, "queued": 19}
    await daemon.post("/v1/channels/mail/resume")
    await daemon.settle()
    assert (await counts(daemon, event), providers["mail"].tries) == ({"cancelled": 23}, [])


async def test_an_evicted_broadcast_frees_one_place_and_can_be_replayed(daemon, providers):
    await daemon.post("/v1/channels/mail/pause")
    large = await daemon.send("Large", to=NAMES, channels=["mail"])
    batch = [{"title": title, "to": "ana", "channels": "mail"} for title in "abc"]
    await asyncio.gather(*(daemon.post("/v1/events", event) for event in batch[:2]))
    await daemon.settle()
    assert await counts(daemon, large) == {"dead": 23}
    await daemon.post("/v1/channels/mail/resume")
    await daemon.settle()
    assert sorted(got(providers["mail"])) == [("ana@", "a"), ("ana@", "b")]
    await replay(daemon)
    assert await counts(daemon, large) == {"sent": 23}


async def test_a_subject_hides_and_shows_all_its_rows(daemon, site):
    await daemon.send("Hi", to=NAMES, channels=["inbox"], subject={"type": "a", "id": "1"})
    for state, shown in [({"visible_to": ["p22"]}, 1), ({"hidden": False}, 23)]:
        await daemon.put("/v1/subjects/a/1", state)
        assert site.query("SELECT count(*) FROM inbox WHERE hidden = 0") == [(shown,)]


async def test_a_long_history_is_marked_read_and_erased(daemon, site):
    events = [{"title": "Hi", "to": NAMES[: 1 + n % 2], "channels": "inbox"} for n in range(22)]
    await daemon.post("/v1/events/batch", events)
    assert (await daemon.post("/v1/recipients/p00/inbox/read-all"))["unread"] == 0
    await daemon.call("DELETE", "/v1/recipients/p00")
    assert site.query("SELECT DISTINCT recipient FROM deliveries") == [("p01",)]
    assert [each["to"] for each in (await daemon.get("/v1/events"))["items"]] == [["p01"]] * 11


async def test_pages_of_large_events_end_early_and_leave_none_out(daemon, monkeypatch):
    monkeypatch.setattr("daemon.store.events.BYTES_AT_ONCE", 10_000)
    for number in range(5):
        await daemon.send(str(number), body="x" * 4000, to="ana", channels=["inbox"])
    for path in ("/v1/events", "/v1/recipients/ana/inbox"):
        pages = [await daemon.get(path)]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(await daemon.get(path, params={"before": cursor}))
        titles = ["".join(item["title"] for item in page["items"]) for page in pages]
        assert titles == ["43", "21", "0"]


async def test_large_messages_are_sent_a_few_at_a_time(site, providers):
    providers["mail"].hanging = True
    async with run_with_people(site, channels={"mail": scripted(concurrency=50)}) as daemon:
        await daemon.post("/v1/events/batch", [{"body": "x" * 250_000, "to": "ana"}] * 12)
        await daemon.settle()
        assert len(providers["mail"].stalled) == 8
        providers["mail"].release_all()
        await daemon.settle()
    assert len(providers["mail"].sent) == 12


async def test_an_event_cancels_a_long_history_a_few_people_at_a_time(site, providers, monkeypatch):
    monkeypatch.setattr("daemon.routing.superseding._ROWS_A_PAGE", 4)
    declare(site, {"edit": saying("Edit"), "removed": saying("Removed", cancels=["edit"])})
    about = {"to": NAMES[:5], "channels": ["mail"], "subject": DOCUMENT}
    async with run_with_people(site, *NAMES[:5]) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        edits = [await daemon.send(type="edit", **about) for _ in range(3)]
        removal = await daemon.publish(type="removed", **about)
        assert [await counts(daemon, each) for each in edits] == [{"cancelled": 5}] * 3
        assert await counts(daemon, removal) == {"skipped": 5}


async def test_people_with_large_profiles_are_loaded_a_few_at_a_time(daemon, monkeypatch):
    monkeypatch.setattr("daemon.store.recipients._BYTES_AT_ONCE", 100)
    event = await daemon.send("Hi", to=[*NAMES, "p10 is unknown"], channels=["inbox"])
    assert await counts(daemon, event) == {"sent": 23, "skipped": 1}


async def test_a_reset_ends_every_wait(daemon, providers):
    providers["mail"].answer = Outcome.try_later("450")
    event = await daemon.send("Hi", to=NAMES, channels=["mail"])
    providers["mail"].answer = None
    await daemon.post("/v1/channels/mail/reset")
    await daemon.settle()
    assert await counts(daemon, event) == {"sent": 23}
