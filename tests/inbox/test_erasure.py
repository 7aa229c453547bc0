"""Deleting a person removes what was only theirs, from the tables and from SQLite's files."""

import random

import pytest

from daemon.channels import Outcome
from daemon.testing.telegram import TelegramStandIn
from tests.catalog.support import declare, saying
from tests.support.consistency import broken_rules
from tests.support.people import DAY, got, run_with_people
from tests.support.site import eventually


def stored_bytes(site):
    return b"".join(path.read_bytes() for path in site.state_dir.glob("tidings.db*"))


async def test_their_own_events_go_and_shared_ones_stay_without_their_name(site, providers):
    declare(site, {"silent": saying("Silent", only_if={"loud": True})})
    providers["mail"].answer = Outcome.throttled("429", wait=DAY)
    route = {"types": "alert", "to": [], "escalate": [{"after": "1h", "to": ["ben", "zoe-q"]}]}
    async with run_with_people(site, "zoe-q", "ben", routes=[route]) as daemon:
        theirs = [
            await daemon.send("Diagnosis", to=["zoe-q", "nobody"]),
            await daemon.send("Later", to="zoe-q", send_at=daemon.clock.now() + DAY),
            await daemon.send(type="silent", to="zoe-q"),
        ]
        shared = await daemon.send("Rota", to=["zoe-q", "ben"])
        escalating = await daemon.send("Down", type="alert", to="zoe-q")
        await daemon.call("DELETE", "/v1/recipients/zoe-q")
        for event in theirs:
            assert (await daemon.http.get(f"/v1/events/{event}")).status_code == 404
        assert (await daemon.get(f"/v1/events/{shared}"))["to"] == ["ben"]
        rows = [row for table in site.tables() for row in site.query(f"SELECT * FROM {table}")]
        assert [row for row in rows if "zoe-q" in str(row)] == []
        providers["mail"].answer = None
        await daemon.advance(DAY)
        assert await daemon.deliveries(escalating, recipient="ben")
        assert {address for address, *_ in got(providers["mail"])} == {"ben@"}
        assert broken_rules(site) == []


@pytest.mark.sqlite_only
async def test_none_of_their_bytes_stay_in_the_files(site):
    chance = random.Random(1)
    names = [f"person-{number:02}-q" for number in range(40)]
    async with run_with_people(site, *names) as daemon:
        for _ in range(4):
            batch = [
                {"to": name, "title": "Private", "body": f"of {name} " * chance.choice([1, 9, 900])}
                for name in chance.choices(names, k=250)
            ]
            await daemon.post("/v1/events/batch", batch)
            await daemon.settle()
        for name in chance.sample(names, 20):
            assert name.encode() in stored_bytes(site)
            await daemon.call("DELETE", f"/v1/recipients/{name}")
            assert name.encode() not in stored_bytes(site)


@pytest.mark.sqlite_only
async def test_a_large_file_is_rewritten_a_little_later_even_across_a_restart(site, monkeypatch):
    monkeypatch.setattr("daemon.store.sqlite_scrubbing.SMALL_BYTES", 0)
    async with run_with_people(site, "zoe-q") as daemon:
        await daemon.send("Private", body="of zoe-q " * 9000, to="zoe-q")
        await daemon.call("DELETE", "/v1/recipients/zoe-q")
        assert b"zoe-q" not in stored_bytes(site)
        assert site.query("PRAGMA freelist_count") != [(0,)]
    async with site.run() as daemon:

        async def is_rewritten():
            # It gives way to a worker's write, and then tries again a minute later.
            await daemon.advance(60)
            return site.query("PRAGMA freelist_count") == [(0,)]

        await eventually(is_rewritten, seconds=5)


@pytest.mark.sqlite_only
async def test_a_telegram_bot_forgets_their_chat(site):
    async with TelegramStandIn() as telegram:
        channels = {"tg": telegram.settings | {"receive": True}}
        async with site.run(channels=channels) as daemon:

            async def chats():
                return (await daemon.get("/v1/channels/tg/addresses"))["items"]

            await daemon.put("/v1/recipients/zoe", {"addresses": {"telegram": "7654321"}})
            telegram.write(7654321, "Hello")
            await eventually(chats)
            await daemon.call("DELETE", "/v1/recipients/zoe")
            assert (await chats(), b"7654321" in stored_bytes(site)) == ([], False)
