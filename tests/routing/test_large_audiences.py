"""Audiences that are expanded in the background."""

import signal

import pytest

from tests.catalog.support import DOCUMENT
from tests.support.site import eventually

CROWD = 5000


async def gather(daemon, size, **fields):
    for start in range(0, size, 10_000):
        numbers = range(start, min(size, start + 10_000))
        people = [{"id": f"p{n}", "groups": ["all"]} | fields for n in numbers]
        await daemon.put("/v1/recipients", people)


async def counts(daemon, event_id):
    events = (await daemon.get("/v1/events"))["items"]
    return next(event["counts"] for event in events if event["id"] == event_id)


async def test_a_large_audience_is_expanded_exactly_once_across_a_crash(site):
    def ask(query):
        return next(iter(site.query(query)), None)

    async with site.spawn() as daemon:
        await gather(daemon, CROWD)
        await daemon.publish("Hello", to=["group:all", "p7"])
        await eventually(lambda: ask("SELECT 1 FROM inbox"))
        await daemon.process.stop(signal.SIGKILL)
        assert 0 < ask("SELECT count(*) FROM inbox")[0] < CROWD
        await daemon.process.start()
        await eventually(lambda: not ask("SELECT 1 FROM expansions"), seconds=120)
    for table in ("deliveries", "inbox"):
        assert ask(f"SELECT count(*), count(DISTINCT recipient) FROM {table}") == (CROWD, CROWD)
    assert ask("SELECT min(unread), max(unread) FROM inbox_counts") == (1, 1)


async def test_an_address_shared_across_chunks_gets_one_message(run, mail):
    async with run() as daemon:
        await gather(daemon, 1200, addresses={"mail": "family@"})
        event = await daemon.send("Hello", to="group:all")
        assert mail.titles == ["Hello"]
        assert await counts(daemon, event) == {"sent": 1201, "skipped": 1199}


async def test_a_cancelling_event_does_not_overtake_an_expansion(run):
    async with run() as daemon:
        await gather(daemon, 1200)
        batch = [
            {"type": "board.added", "to": "group:all", "subject": DOCUMENT},
            {"type": "board.unassigned", "to": "p999", "subject": DOCUMENT},
        ]
        added, undone = (await daemon.post("/v1/events/batch", batch))["ids"]
        await daemon.advance(100)
        assert await counts(daemon, added) == {"sent": 1199, "cancelled": 1}
        assert await daemon.fate(undone) == ("skipped", "suppressed")


@pytest.mark.slow
async def test_cancelling_stops_an_expansion(run):
    async with run() as daemon:
        await daemon.put("/v1/groups/all", {"members": [f"p{n}" for n in range(100_000)]})
        event = await daemon.publish("Hello", to="group:all")
        await daemon.post("/v1/events/cancel", {"ids": [event]})
        await daemon.settle()
        assert sum((await counts(daemon, event)).values()) < 100_000
        assert "cancelled" in (await daemon.get("/v1/events"))["items"][0]["note"]
